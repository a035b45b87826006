package budget

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
)

// A cancel request for another member's client is announced as a wide lock. Everybody can read that, so it holds only a
// digest of the key. The digest covers the sender's PID and the server's clock, so it is worthless in other hands or later.

const (
	maxRequests   = 32   // A member announces so many requests at once, and drops any more.
	maxChecked    = 64   // One poll checks so many incoming requests at most.
	maxRemembered = 4096 // Beyond this many, incoming requests are forgotten as soon as their locks are gone.
	requestTTL    = 10   // A request is valid for so many seconds.
	// requestPolls is how many polls a request waits for the member that owns the key.
	requestPolls = 6
	// rejoinTimeout is how long a request waits for a lease at a server that was idle.
	rejoinTimeout = 3 * time.Second
)

// Clients are those whose queries the fleet may ask to cancel. The tracker holds no lock when it calls.
type Clients interface {
	// CancelMatching cancels the query of the client whose key matches, and reports whether there is one.
	CancelMatching(matches func(key []byte) bool) bool
}

// cancelExchange is the cancel requests at one server.
type cancelExchange struct {
	outgoing map[*cancelRequest]struct{}
	incoming map[heldLock]bool // The value is true once the request has been served here.
}

type cancelRequest struct {
	key  []byte
	lock lock          // The lock is zero until the request is announced.
	done chan struct{} // done is closed when the request has been served, or cannot be.
}

// cancelLock returns the lock that announces a request. The clock's lowest byte stays readable, so that a receiver can tell
// its age.
func cancelLock(key []byte, sender uint32, clock int64) lock {
	var buffer [64]byte
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(buffer[:0], sender), uint64(clock)), key...))
	return lock{high: uint32(clock)<<24 | binary.BigEndian.Uint32(sum[:])>>8, low: binary.BigEndian.Uint32(sum[4:]), wide: true}
}

// matches reports whether the lock's holder made it for this key, and lately.
func (k heldLock) matches(key []byte, clock int64) bool {
	age := k.age(clock)
	return age <= requestTTL && cancelLock(key, k.pid, clock-age) == k.lock
}

// age is in seconds. It is negative if the sender has read the clock after us.
func (k heldLock) age(clock int64) int64 { return int64(int8(byte(clock) - byte(k.high>>24))) }

// Cancel passes a key that no client here has to the fleet. It returns once the request has landed, or nobody has
// taken it.
func (t *Tracker) Cancel(key []byte) {
	t.countCancel(1)
	defer t.countCancel(-1)
	sent, timeout := t.sendCancel(key)
	// The owner may get the request through several servers, and none of those may come after the client's next query.
	ctx, stop := context.WithTimeout(t.ctx, timeout)
	defer stop()
	for s, r := range sent {
		wait.For(ctx, r.done)
		t.mu.Lock()
		delete(s.lease.cancels.outgoing, r)
		t.mu.Unlock()
	}
}

// countCancel makes the member rejoin its fleet at idle servers, since the key's owner may be at any.
func (t *Tracker) countCancel(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.inFleetLocked() {
		return
	}
	t.cancels += n
	if n > 0 && t.cancels == n {
		t.balanceAndWakeLocked()
	}
}

// sendCancel queues a request at each server as soon as it has a lease there, until one has been served. It returns how long
// the answers may take.
func (t *Tracker) sendCancel(key []byte) (sent map[*server]*cancelRequest, timeout time.Duration) {
	ctx, stop := context.WithTimeout(t.ctx, rejoinTimeout)
	defer stop()
	sent = map[*server]*cancelRequest{}
	for {
		var joining, served bool
		t.mu.Lock()
		for s := range t.servers {
			switch ls := &s.lease; {
			case sent[s] != nil:
				served = served || wait.Closed(sent[s].done)
			case !ls.valid(time.Now()) || ls.resting:
				joining = joining || t.leasesAtLocked(s) && (s.monitor != nil || s.startingMonitor != nil)
			case len(ls.members) > 1 && len(ls.cancels.outgoing) < maxRequests:
				sent[s] = &cancelRequest{key: key, done: make(chan struct{})}
				ls.cancels.outgoing[sent[s]] = struct{}{}
				timeout = max(timeout, requestPolls*ls.interval())
				ls.renewSoon()
			}
		}
		changed := t.changed
		t.mu.Unlock()
		if served || !joining || !wait.For(ctx, changed) {
			return sent, timeout
		}
	}
}

func (cancels *cancelExchange) announce(locks map[lock]bool, fleet fleetID, self uint32, clock int64) {
	for r := range cancels.outgoing {
		if !r.lock.wide {
			r.lock = cancelLock(r.key, self, clock)
			// A second Ctrl-C must not look like the first, which its owner has served.
			for _, known := cancels.incoming[heldLock{r.lock, self}]; known; _, known = cancels.incoming[heldLock{r.lock, self}] {
				clock++
				r.lock = cancelLock(r.key, self, clock)
			}
		}
		locks[r.lock] = true
	}
	for k, served := range cancels.incoming {
		if served {
			locks[fleet.lock(servedTopic, k.low)] = true
		}
	}
}

func (cancels *cancelExchange) abandon() {
	for r := range cancels.outgoing {
		close(r.done)
	}
	clear(cancels.outgoing)
}

// exchangeCancelsLocked notes which of our requests have been served, and serves those of others.
func (t *Tracker) exchangeCancelsLocked(s *server, r *Reading) {
	ls, cancels := &s.lease, &s.lease.cancels
	for out := range cancels.outgoing {
		if out.lock.wide && ls.served[out.lock.low] {
			close(out.done)
			delete(cancels.outgoing, out)
		}
	}
	listed := map[heldLock]bool{}
	checked := 0
	for _, k := range ls.requests {
		if _, known := cancels.incoming[k]; !known && checked < maxChecked {
			cancels.incoming[k] = false
			if k.pid != r.Self.PID {
				checked++
				go t.serveCancel(s, k, r.clock)
			}
		}
		listed[k] = true
	}
	for k := range cancels.incoming {
		if !listed[k] && (k.age(r.clock) > requestTTL || len(cancels.incoming) > maxRemembered) {
			delete(cancels.incoming, k)
		} else if !listed[k] {
			cancels.incoming[k] = false
		}
	}
}

func (t *Tracker) serveCancel(s *server, k heldLock, clock int64) {
	served := false // After a panic it stays false, and the sender's wait times out.
	_ = panics.Catch(t.log, func() {
		served = t.clients.CancelMatching(func(key []byte) bool { return k.matches(key, clock) })
	})
	if served {
		t.mu.Lock()
		defer t.mu.Unlock()
		s.lease.cancels.incoming[k] = true
		s.lease.renewSoon()
	}
}
