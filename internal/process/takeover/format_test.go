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
	near, far = &Link{dialled}, &Link{accepted}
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
	if len(sockets) > 0 || !strings.Contains(offer.Refusal, "in format 1, and the new one reads only [2]") {
		t.Errorf("%d sockets with %+v", len(sockets), offer)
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

func TestEveryMessageOfVersionOneStillDecodes(t *testing.T) {
	stored, err := os.ReadFile("testdata/version1.bin")
	must(t, err)
	sender, receiver := connect(t)
	_, err = sender.conn.Write(stored)
	must(t, err)
	for _, want := range versionOne() {
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		_, err := receiver.Receive(got)
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
