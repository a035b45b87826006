package notify

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/server/backend"
)

// Notification is one NOTIFY, in the server's encoding.
type Notification struct {
	PID              uint32
	Channel, Payload string
}

// Listener is called from the hub's goroutine, in order. It must be comparable, and must not block.
type Listener interface {
	// Notify gets only the listener's own channels. batch is valid during the call.
	Notify(batch []Notification)
	// Subscribed answers the oldest unanswered Subscribe.
	Subscribed()
	// Lost says that the listener has no channels any more. It comes once, or once for each unanswered Subscribe.
	// A listener that had channels may have missed notifications.
	Lost(err error)
}

// Dialer logs in with client_encoding SQL_ASCII, so that bytes pass unconverted. It has its own deadline and retries.
type Dialer func(ctx context.Context) (*backend.Conn, error)

// Hub serves the listeners of one database.
type Hub struct {
	log  *zap.Logger
	tick time.Duration // tick is the unit of the heartbeat's times.
	wake chan struct{} // wake tells the hub's goroutine that the fields below have changed.

	mu          sync.Mutex
	subscribers map[Listener]*subscriber
	requests    []request     // These requests have not been sent yet.
	left        []*subscriber // These have left, and their channels are still to be dropped.
	failed      []*subscriber // These are still to get Lost.
	running     bool
	// cancel ends the dial or connection. It is called under mu, so that no later request joins what it ended.
	cancel context.CancelFunc
	conn   *backend.Conn
	since  time.Time
}

// subscriber is a listener that has channels or awaits an answer.
type subscriber struct {
	listener     Listener
	left, failed atomic.Bool // These flags are written under Hub.mu.

	// Hub.mu guards these.
	unanswered int
	failure    error

	// The hub's goroutine owns these.
	channels []string // The channels are sorted.
	pending  []uint8  // pending indexes its notifications in the batch being delivered.
	retried  bool     // A connection has failed since its last answer.
}

func (sub *subscriber) gone() bool { return sub.left.Load() || sub.failed.Load() }

// request is one call of Subscribe.
type request struct {
	subscriber *subscriber
	channels   []string
	marker     string // marker is a channel to notify, or empty.
	dial       Dialer
}

// NewHub returns a hub without a connection.
func NewHub(log *zap.Logger) *Hub {
	return &Hub{log: log, tick: defaultTick, wake: make(chan struct{}, 1), subscribers: map[Listener]*subscriber{}, cancel: func() {}}
}

// Subscribe makes l's channels exactly these, from the end of a round trip to the server that begins after the call.
// One Subscribed or Lost answers it, unless Leave comes first. dial is used if there is no connection.
// A listener that is left with no channels is forgotten.
func (h *Hub) Subscribe(l Listener, channels []string, dial Dialer) {
	h.SubscribeWithMarker(l, channels, "", dial)
}

// SubscribeWithMarker is Subscribe, and also notifies the channel marker. All who listen to it see it at the same place among
// their other notifications.
func (h *Hub) SubscribeWithMarker(l Listener, channels []string, marker string, dial Dialer) {
	channels = slices.Compact(slices.Sorted(slices.Values(channels)))
	h.mu.Lock()
	defer h.mu.Unlock()
	sub := h.subscribers[l]
	if sub == nil {
		sub = &subscriber{listener: l}
		h.subscribers[l] = sub
	}
	sub.unanswered++
	h.requests = append(h.requests, request{sub, channels, marker, dial})
	if !h.running {
		h.running = true
		go h.run()
	}
	h.signal()
}

// Leave forgets l. A callback that is already under way may still arrive.
func (h *Hub) Leave(l Listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sub := h.subscribers[l]
	if sub == nil {
		return
	}
	delete(h.subscribers, l)
	sub.left.Store(true)
	if h.conn != nil {
		h.left = append(h.left, sub)
		h.signal()
	} else if len(h.subscribers) == 0 {
		h.cancel()
	}
}

// Break starts to close the connection, and every listener gets Lost(err). A later Subscribe opens a new one.
func (h *Hub) Break(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cancel()
	for _, sub := range h.subscribers {
		h.failLocked(sub, err)
	}
}

// Connection returns the connection, or nil, and when it was made. It is there until the server has closed it.
func (h *Hub) Connection() (conn *backend.Conn, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.conn, h.since
}

func (h *Hub) signal() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// failLocked leaves sub among the subscribers until it is told, so that Leave still finds it.
func (h *Hub) failLocked(sub *subscriber, err error) {
	if !sub.gone() {
		sub.failed.Store(true)
		sub.failure = err
		h.failed = append(h.failed, sub)
	}
}
