package relay

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"go.uber.org/zap"

	"pooler/internal/client/tlsrelay"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
	"pooler/internal/server/notify"
)

// frozenClient is a takeover.FrozenClient, which describes its exported methods. The client's lock guards it.
type frozenClient struct {
	*client
	// adopted is set in the new process.
	adopted bool
	// pair is nil unless the client has TLS. relayed is set once a TLS relay has taken it, and the client's socket.
	pair    *tlsrelay.Pair
	relayed bool
	// lacksPair is set if none could be made. Descriptors may come free, so the client is tried again.
	lacksPair bool
	// stopped is closed once the client's goroutine has stopped reading, and decided once the client has gone or stays.
	stopped, decided chan struct{}

	// marker is as in takeover.Client, and sawMarker is closed when it has been notified.
	marker    string
	sawMarker chan struct{}
	// afterMarker has the notifications that belong to the process which keeps the client.
	afterMarker []notify.Notification
	// subscribed gets the answers of the shared connection.
	subscribed chan struct{}
}

func (c *client) beginFrozenLocked() {
	c.setStateLocked(stateFrozen, nil)
	c.frozen = &frozenClient{
		client: c, stopped: make(chan struct{}), decided: make(chan struct{}),
		sawMarker: make(chan struct{}), subscribed: make(chan struct{}, 4),
	}
}

// awaitThaw is for the client's goroutine when reading has ended. It reports whether to read again.
func (c *client) awaitThaw() bool {
	c.mu.Lock()
	f := c.frozen
	c.readingEnded = f == nil
	c.mu.Unlock()
	if f == nil {
		return false
	}
	close(f.stopped)
	<-f.decided
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.state.ended()
}

func (f *frozenClient) Prepare(ctx context.Context) bool {
	<-f.stopped
	f.mu.Lock()
	if len(f.session.Channels()) > 0 {
		f.marker = "pooler_takeover_" + rand.Text()
	}
	f.mu.Unlock()
	return f.movable() && f.preparePair() && (f.marker == "" || f.subscribe(ctx, "", f.marker))
}

func (f *frozenClient) preparePair() bool {
	if !f.conn.Encrypted() {
		return true
	}
	pair, err := tlsrelay.NewPair()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pair, f.lacksPair = pair, err != nil
	if err == nil {
		return true
	}
	const pause = time.Second
	now := pool.Now()
	if resumeAt := f.relay.move.Load().pairsResumeAt.Swap(int64(now + pause)); pool.Instant(resumeAt) <= now {
		f.relay.pooler.Log.Warn("some TLS clients cannot move yet: each needs a second file descriptor", zap.Error(err))
	}
	return false
}

func (f *frozenClient) movable() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state == stateFrozen && f.session.Movable()
}

func (f *frozenClient) Export() (takeover.Client, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	home := f.route.Home()
	state := takeover.Client{
		ID: f.id, Key: takeover.Key(f.key.Key), Database: home.Database, User: f.route.User,
		Process: f.origin.PID, Since: f.connectedAt(), ServerUser: home.User, Credential: home.Credential().Portable(),
		Session: f.session.Snapshot(), Input: slices.Clone(f.input.Bytes()), Marker: f.marker,
		Remote: takeover.AddrPort(f.origin.Remote), Local: takeover.AddrPort(f.origin.Local), TLS: f.origin.TLS,
	}
	if f.pair != nil {
		return state, f.pair.FarEnd()
	}
	return state, f.origin.Descriptor
}

func (f *frozenClient) Flush(ctx context.Context) bool {
	if f.marker != "" && !wait.For(ctx, f.sawMarker) {
		return false
	}
	f.conn.Flush()
	if drained := f.conn.Drained(); drained != nil && !wait.For(ctx, drained) {
		return false
	}
	return f.movable()
}

func (f *frozenClient) Listen(ctx context.Context) bool {
	// The marker is notified only once this process is sure to hear it.
	return f.marker == "" || f.subscribe(ctx, "", f.marker) && f.subscribe(ctx, f.marker, f.marker) && wait.For(ctx, f.sawMarker)
}

func (f *frozenClient) Thaw(ctx context.Context) {
	// Any sooner, the goroutine would not find the client frozen, and would take its interrupt for the end.
	<-f.stopped
	listens := f.marker == "" || f.subscribe(ctx, "")
	f.update(func(e *event) {
		f.frozen = nil
		if !f.adopted && !f.lacksPair {
			f.staysFor = f.relay.move.Load()
		}
		if f.pair != nil {
			f.pair.Close()
		}
		if f.state != stateFrozen {
			return
		}
		f.setStateLocked(stateIdle, nil)
		if !listens {
			f.failLocked(listenerLost(context.DeadlineExceeded), e)
			return
		}
		subscriber{f.client}.deliverLocked(f.afterMarker, e)
		f.conn.Resume()
	})
	close(f.decided)
}

func (f *frozenClient) Drop(reason string) (wasConnected bool) {
	f.update(func(e *event) {
		wasConnected = f.state == stateFrozen
		f.endLocked(reason, nil, e)
		f.relayed = wasConnected && f.pair != nil
	})
	if f.relayed {
		f.relay.TLSRelays.Start(f.conn, f.pair)
	} else if f.pair != nil {
		f.pair.Close()
	}
	close(f.decided)
	return wasConnected
}

// subscribe sets the client's channels to its own and the extra ones, notifies any marker, and waits for the answer.
func (f *frozenClient) subscribe(ctx context.Context, marker string, extra ...string) bool {
	f.mu.Lock()
	connected := f.state == stateFrozen
	subscriber{f.client}.subscribeLocked(slices.Concat(f.session.Channels(), extra), marker)
	f.mu.Unlock()
	return connected && wait.For(ctx, f.subscribed)
}

// splitAtMarkerLocked returns the notifications that this process is to deliver at once: in the old process, those
// before the marker.
func (f *frozenClient) splitAtMarkerLocked(notifications []notify.Notification) (now []notify.Notification) {
	switch at := slices.IndexFunc(notifications, func(n notify.Notification) bool { return n.Channel == f.marker }); {
	case wait.Closed(f.sawMarker):
		f.afterMarker = append(f.afterMarker, notifications...)
	case at < 0:
		now = notifications
	default:
		now = notifications[:at]
		f.afterMarker = append(f.afterMarker, notifications[at+1:]...)
		close(f.sawMarker)
	}
	if f.adopted {
		return nil
	}
	return now
}
