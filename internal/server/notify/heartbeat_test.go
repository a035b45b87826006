package notify

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"pooler/internal/server/backend"
)

const lostToSilence = "lost the server has stopped answering"

// lossyConn drops what it is given to write, once it is told to.
type lossyConn struct {
	net.Conn
	dropping atomic.Bool
	writes   atomic.Int32
}

func (c *lossyConn) Write(data []byte) (int, error) {
	c.writes.Add(1)
	if c.dropping.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (f *fixture) dialThrough(lossy *lossyConn) Dialer {
	return func(ctx context.Context) (*backend.Conn, error) {
		conn, err := f.dialAs("postgres")(ctx)
		if err == nil {
			lossy.Conn, conn.Net = conn.Net, lossy
		}
		return conn, err
	}
}

// setUpLossy returns a hub with a quick heartbeat, and one listener.
func setUpLossy(t *testing.T) (*fixture, *lossyConn, *recorder) {
	f, lossy, l := setUp(t), new(lossyConn), new(recorder)
	f.hub.tick = 200 * time.Millisecond
	f.hub.Subscribe(l, []string{"a"}, f.dialThrough(lossy))
	f.expect(l, "subscribed")
	return f, lossy, l
}

func TestAQuietConnectionStaysAndASilentOneIsReported(t *testing.T) {
	f, lossy, l := setUpLossy(t)
	before := lossy.writes.Load()
	f.until("there have been heartbeats", func() bool { return lossy.writes.Load() >= before+3 })
	f.exec("NOTIFY a")
	f.expect(l, "a:")
	lossy.dropping.Store(true)
	f.expect(l, lostToSilence)
}

func TestOnlyNewListenersGetASecondConnection(t *testing.T) {
	for lost, fail := range map[string]func(*fixture){
		lostToSilence: func(*fixture) {},
		"lost 57P01":  func(f *fixture) { f.activity("pg_terminate_backend(pid)") },
	} {
		t.Run(lost, func(t *testing.T) {
			f, lossy, old := setUpLossy(t)
			lossy.dropping.Store(true)
			fresh := new(recorder)
			f.subscribe(old, "a", "b")
			f.subscribe(fresh, "a")
			f.subscribe(fresh, "a", "b")
			fail(f)
			f.expect(old, lost)
			f.expect(fresh, "subscribed", "subscribed")
			f.exec("NOTIFY b")
			f.expect(fresh, "b:")
			f.expect(old)
		})
	}
}

func TestASecondSilentConnectionFailsTheRequest(t *testing.T) {
	f, l := setUp(t), new(recorder)
	f.hub.tick = 10 * time.Millisecond
	f.hub.Subscribe(l, []string{"a"}, func(ctx context.Context) (*backend.Conn, error) {
		lossy := new(lossyConn)
		lossy.dropping.Store(true)
		return f.dialThrough(lossy)(ctx)
	})
	f.expect(l, lostToSilence)
	if dials := f.dials.Load(); dials != 2 {
		t.Errorf("%d dials, want 2", dials)
	}
}

func TestNotificationsPutOffTheVerdictButNotForEver(t *testing.T) {
	var b heartbeat
	for ticks := 1; ticks <= stuckTicks; ticks++ {
		b.heard()
		_, err := b.tick(true)
		if errors.Is(err, errSilent) != (ticks == stuckTicks) {
			t.Fatalf("after %d ticks: %v", ticks, err)
		}
	}
}

func TestARolesOtherDefaultsDoNotApply(t *testing.T) {
	f := setUp(t)
	f.exec(`DROP ROLE IF EXISTS wary; CREATE ROLE wary LOGIN; ALTER ROLE wary SET default_transaction_isolation = serializable;
		ALTER ROLE wary SET default_transaction_read_only = on; ALTER ROLE wary SET default_transaction_deferrable = on;
		ALTER ROLE wary SET search_path = public, pg_catalog; ALTER ROLE wary SET client_encoding = LATIN1;
		ALTER ROLE wary SET client_min_messages = debug5`)
	// A deferrable snapshot would wait for this transaction.
	f.exec("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1")
	l := new(recorder)
	f.hub.SubscribeWithMarker(l, []string{"é"}, "marker", f.dialAs("wary"))
	f.expect(l, "subscribed")
	f.exec(`NOTIFY "é", 'ü'; COMMIT`)
	f.expect(l, "é:ü")
}

func TestNotificationsDoNotPutOffTheHeartbeat(t *testing.T) {
	var b heartbeat
	for tick := 1; tick <= beatTicks; tick++ {
		b.heard()
		if due, err := b.tick(false); err != nil || due != (tick == beatTicks) {
			t.Errorf("at tick %d, due is %v, with the error %v", tick, due, err)
		}
	}
}
