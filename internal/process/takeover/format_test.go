package takeover

import (
	"net"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/prepared"
	"pooler/internal/session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listenForTakeovers returns settings that no other process has, and their listener.
func listenForTakeovers(t *testing.T) (*config.Settings, *net.UnixListener) {
	settings := &config.Settings{UnixSocketDir: t.TempDir()}
	listener, err := Listen(settings)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return settings, listener
}

func connect(t *testing.T) (near, far *Link) {
	settings, listener := listenForTakeovers(t)
	dialled, err := net.DialUnix("unix", nil, address(settings))
	must(t, err)
	accepted, err := listener.AcceptUnix()
	must(t, err)
	near, far = &Link{conn: dialled}, &Link{conn: accepted}
	t.Cleanup(near.Close)
	t.Cleanup(far.Close)
	return near, far
}

func TestANewcomerThatLacksOurVersionIsRefusedAndGetsNoSocket(t *testing.T) {
	young, old := connect(t)
	must(t, young.Send(Hello{Versions: []int{Version + 1}}))
	if link, _, err := Greet(old.conn); link != nil || err == nil {
		t.Fatal("it was let in")
	}
	var offer Offer
	sockets, err := young.Receive(&offer)
	must(t, err)
	if len(sockets) > 0 || !strings.Contains(offer.Refusal, "in the formats [2 1], and the new one reads only [3]") {
		t.Errorf("%d sockets with %+v", len(sockets), offer)
	}
}

func TestTheNewestVersionThatBothSpeakIsChosen(t *testing.T) {
	for want, offered := range map[int][]int{1: {1}, 2: {3, 1, 2}} {
		young, old := connect(t)
		must(t, young.Send(Hello{Versions: offered}))
		link, _, err := Greet(old.conn)
		must(t, err)
		if link.version != want {
			t.Errorf("of %v, %d was chosen", offered, link.version)
		}
	}
}

// versionOne is what testdata/version1.bin holds. That file is never written again: running poolers speak it.
func versionOne() []any {
	shop, key := Pool{"shop", "ann"}, Key{7, []byte{1, 2, 3, 4}}
	values := func(value string) map[string]string { return map[string]string{"search_path": value} }
	return []any{
		&Hello{Versions: []int{1}, PID: 42},
		&Offer{Version: 1, Refusal: "no", Listeners: 2, HTTPAddr: ":9127", Paused: []string{"shop", ""}, Disabled: []string{"old"}},
		&Ready{PID: 42},
		&Round{Start: []uint64{3}, Caps: map[Pool]int{shop: 4}, Paused: []string{"shop"}, Abandoned: true, Clients: []Client{{
			ID: 5, Key: key, Database: "shop", User: "bob", Remote: netip.MustParseAddrPort("192.0.2.1:5000"), Process: 9,
			Since: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), ServerUser: "ann", Input: []byte("Q"), Marker: "marker",
			Credential: auth.Portable{Stored: "stored", Plain: true, Given: "given", ClientKey: []byte{5}},
			Session: session.Snapshot{
				Startup: values("a"), Baseline: values("b"), Settings: values("c"), Told: values("d"),
				Channels: []string{"news"}, Skipping: true, Canceled: true,
				Statements: []prepared.Snapshot{{
					Name: "s", Body: "SELECT 1\x00\x00\x00", Source: "PREPARE s AS SELECT 1", Context: values("e"),
					Described: true, Parameters: "parameters", Columns: "columns",
				}},
			},
		}}},
		&Report{
			Held: []uint64{5}, Pools: map[Pool]Usage{shop: {Size: 4, Open: 3, Demand: 2, Kept: 1}},
			Cancels: []Key{key}, Paused: []string{"shop"}, Leave: true,
		},
	}
}

// versionTwo is what testdata/version2.bin holds: all that version 2 adds. That file is never written again either.
func versionTwo() []any {
	at := Addresses{Remote: netip.MustParseAddrPort("192.0.2.1:5000"), Local: netip.MustParseAddrPort("192.0.2.2:6432")}
	since := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	socket := stats.Socket{
		ID: 1, Link: 2, Database: "shop", User: "ann", ApplicationName: "web", Replication: "logical", State: stats.StateActive,
		RemotePID: 3, TLS: "TLSv1.3", ConnectTime: since, RequestTime: since, Wait: 4, CloseNeeded: true, PreparedStatements: 5,
		FD: 6, Unread: 7, Unsent: 8,
	}
	rows := stats.Staying{
		Client: socket, PoolUser: "bob", Backend: &socket,
		Pin: &stats.Pin{ClientID: 1, Database: "shop", User: "ann", ApplicationName: "web", ServerPID: 3, Reason: "lock", Age: 4, Statement: "SELECT"},
		Activity: &stats.Activity{
			ClientID: 1, Database: "shop", User: "ann", PoolUser: "bob", ApplicationName: "web", LoginPID: 2, Server: "db:5432",
			ServerPID: 3, State: stats.DoingPinned, StateAge: 4, TransactionAge: 5, SessionAge: 6, Statement: "SELECT",
		},
	}
	return []any{
		&Offer{Version: 2, ProcessIDs: []uint32{7}},
		&Round{Clients: []Client{{ID: 5, Local: at.Local, TLS: "TLSv1.3"}}, Staying: &StayingClients{[]PackedRows{{Rows: rows, Client: at, Backend: at}}}},
		&Round{Staying: &StayingClients{}},
		&Report{Replaced: true, Commands: []Command{{ID: 5, Kill: "killed"}, {ID: 6}}},
	}
}

func TestEveryMessageOfEveryVersionStillDecodes(t *testing.T) {
	for file, messages := range map[string][]any{"testdata/version1.bin": versionOne(), "testdata/version2.bin": versionTwo()} {
		stored, err := os.ReadFile(file)
		must(t, err)
		sender, receiver := connect(t)
		_, err = sender.conn.Write(stored)
		must(t, err)
		for _, want := range messages {
			got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
			_, err := receiver.Receive(got)
			must(t, err)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}
