package topology

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

const refused = "connect failed: connect: connection refused"

func TestHostLists(t *testing.T) {
	server, live := startPostgres(t, pgtest.Options{})
	socket := config.Host{Name: server.SocketDir, Port: server.Port}

	t.Run("round robin shares evenly among the live hosts", func(t *testing.T) {
		f, dead := newFixture(t), deadHost(t)
		f.roundRobin(dead, live, socket)
		f.expectRoute(dead, live)
		f.setBackoffs(time.Hour)
		for range 3 {
			f.expectRoute(live)
			f.expectRoute(socket)
		}
	})
	t.Run("an empty name is the default socket", func(t *testing.T) {
		f := newFixture(t)
		f.settings.UnixSocketDir = server.SocketDir
		f.roundRobin(config.Host{Port: server.Port})
		f.expectRoute(socket)
	})
	t.Run("a silent host is passed over and then avoided", func(t *testing.T) {
		f, silent := newFixture(t), silentHost(t)
		f.roundRobin(silent, live)
		f.expectRoute(silent, live)
		f.setBackoffs(time.Hour)
		f.expectRoute(live)
		f.expectRoute(live)
		expect(t, f.reasons(), "[connect timeout: the server does not answer]")
	})
	t.Run("a silent name server is passed over", func(t *testing.T) {
		f := newFixture(t)
		f.dns.with(func() { f.dns.silent = true })
		f.inOrder(config.Host{Name: "db.test", Port: live.Port}, live)
		f.expectRoute(live)
		expect(t, f.reasons(), "[server DNS lookup failed: db.test: context deadline exceeded]")
	})
	t.Run("dials that meet one unknown name log it once", func(t *testing.T) {
		f := newFixture(t)
		f.inOrder(config.Host{Name: "db.test", Port: live.Port}, live)
		var dials sync.WaitGroup
		for range 4 {
			dials.Go(func() {
				if _, _, err := f.login(t.Context(), "postgres"); err != nil {
					t.Error(err)
				}
			})
		}
		dials.Wait()
		expect(t, f.reasons(), "[server DNS lookup failed: db.test: no such host]")
	})
	t.Run("each address of a name has its own health", func(t *testing.T) {
		f, named := newFixture(t), config.Host{Name: "db.test", Port: live.Port}
		f.dns.set("db.test", "127.0.0.1", "::1") // the server listens on the first only
		f.roundRobin(named)
		f.expectRoute(named)
		f.expectRoute(named, named)
		f.setBackoffs(time.Hour)
		f.expectRoute(named)
		f.expectRoute(named)
		expect(t, f.logs.All()[0].ContextMap()["server"], fmt.Sprintf("[::1]:%d", live.Port))
	})
	t.Run("a refusal is returned at once and held against no host", func(t *testing.T) {
		f := newFixture(t)
		f.inOrder(live, socket)
		_, tried, err := f.login(t.Context(), "absent")
		if refusal, ok := errors.AsType[*proto.Error](err); !ok || refusal.Code != proto.InvalidCatalogName || len(tried) != 1 {
			t.Fatalf("got %v from %v", err, tried)
		}
		f.expectRoute(live)
		expect(t, f.reasons(), "[]")
	})
	t.Run("an edit keeps the health and connections of the hosts that stay", func(t *testing.T) {
		f, dead := newFixture(t), deadHost(t)
		f.inOrder(dead, live)
		f.expectRoute(dead, live)
		f.setBackoffs(time.Hour)
		kept := f.pick()
		f.inOrder(dead, socket, live)
		f.expectRoute(socket)
		expect(t, f.CloseReason(kept), "")
		f.inOrder(socket)
		expect(t, f.CloseReason(kept), "database configuration changed")
	})
}

func TestAHostThatComesBackIsUsedAgainOnlyWhenBalancing(t *testing.T) {
	server, first := startPostgres(t, pgtest.Options{})
	_, second := startPostgres(t, pgtest.Options{})
	balanced, sticky := newFixture(t), newFixture(t)
	balanced.roundRobin(first, second)
	sticky.inOrder(first, second)
	sticky.expectRoute(first)
	sticky.expectRoute(first)

	must(t, server.Halt())
	balanced.expectRoute(first, second)
	sticky.expectRoute(first, second)

	must(t, server.Resume())
	balanced.setBackoffs(0)
	sticky.setBackoffs(0)
	for range 2 {
		balanced.expectRoute(second)
		balanced.expectRoute(first)
		sticky.expectRoute(second)
	}
}

func TestHostsThatAreAllDownAreStillTriedAndLoggedOnce(t *testing.T) {
	server, halted := startPostgres(t, pgtest.Options{})
	must(t, server.Halt())
	f, dead := newFixture(t), deadHost(t)
	f.inOrder(dead, halted, dead)
	for range 3 {
		if _, tried, err := f.login(t.Context(), "postgres"); !backend.Temporary(err) || len(tried) != 2 || strings.Count(err.Error(), "refused") != 2 {
			t.Fatalf("got %v from %v", err, tried)
		}
		f.setBackoffs(time.Hour)
	}
	expect(t, f.reasons(), fmt.Sprint([]string{refused, refused}))
	must(t, server.Resume())
	f.expectRoute(dead, halted)
}

func TestAHostThatHasAnsweredIsWaitedFor(t *testing.T) {
	server, slow := startPostgres(t, pgtest.Options{
		Settings: map[string]string{"post_auth_delay": "1"}, HBA: "host all all 127.0.0.1/32 scram-sha-256",
	})
	must(t, server.Exec("postgres", "ALTER ROLE postgres PASSWORD 'pencil'"))
	f := newFixture(t)
	f.inOrder(slow, deadHost(t))
	f.expectRoute(slow)
	expect(t, f.reasons(), "[]")
}

func TestASilentHostMayStillWinWhenTheOthersFail(t *testing.T) {
	_, slow := startPostgres(t, pgtest.Options{Settings: map[string]string{"pre_auth_delay": "1"}})
	f := newFixture(t)
	f.inOrder(slow, deadHost(t))
	e, _, err := f.login(t.Context(), "postgres")
	must(t, err)
	expect(t, e.Port, fmt.Sprint(slow.Port))
	expect(t, f.reasons(), "["+refused+"]")
}

func TestADeadlineCountsAgainstAHostOnlyIfItWasContacted(t *testing.T) {
	f := newFixture(t)
	f.inOrder(silentHost(t))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, err := f.Dial(ctx, func(ctx context.Context, _ Endpoint) (*backend.Conn, error) {
		<-ctx.Done() // as a password command that hangs
		return nil, ctx.Err()
	})
	expect(t, err, "context deadline exceeded")
	expect(t, f.reasons(), "[]")

	ctx, cancel = context.WithTimeout(t.Context(), silenceTimeout)
	defer cancel()
	_, _, err = f.login(ctx, "postgres")
	expect(t, errors.Is(err, context.DeadlineExceeded), "true")
	expect(t, f.reasons(), "[connect timeout: the server does not answer]")
}

func TestBackoffDoublesUpToItsLimitAndAdmitsOneProbe(t *testing.T) {
	h := newHost("127.0.0.1", 5432)
	c := h.candidates(nil)[0]
	var delays []time.Duration
	for range 5 {
		began := time.Now().Add(time.Second)
		c.fail(refused, began, time.Second)
		c.fail(refused, time.Time{}, time.Second) // was under way already
		delays = append(delays, h.backoffs[c.Addr].delay)
	}
	expect(t, delays, "[100ms 200ms 400ms 800ms 1s]")

	due := h.backoffs[c.Addr].retryAt
	expect(t, c.rank(due), "0")
	c.begin(due)
	expect(t, c.rank(due) == lastResort, "true")
	expect(t, c.fail("another cause", due, time.Second), "true")
}

func TestAClosedClusterWantsNothing(t *testing.T) {
	f, dead := newFixture(t), deadHost(t)
	f.inOrder(dead)
	f.Close()
	_, _, err := f.login(t.Context(), "postgres")
	expect(t, err, errNoHosts.Error())
	expect(t, f.CloseReason(Endpoint{dead.Name, dead.Port, netip.MustParseAddr(dead.Name)}), "database configuration changed")
}
