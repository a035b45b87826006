package notify

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// idleTimeout keeps the connection for a client that listens again at once.
const idleTimeout = time.Second

// dispatcher sends one connection's queries and delivers its notifications. It belongs to the hub's goroutine.
type dispatcher struct {
	hub       *Hub
	transport *transport
	routes    routes
	roundTrip *roundTrip // roundTrip is the one under way, or nil.
	heartbeat heartbeat
}

// serve returns nil when the connection is no longer wanted.
func (d *dispatcher) serve(ctx context.Context, conn *backend.Conn) error {
	d.start(&roundTrip{steps: []step{{kind: overrideDefaults, text: overrideDefaultsSQL(conn.Parameters)}}})
	ticker := time.NewTicker(d.hub.tick)
	defer ticker.Stop()
	var idle <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.hub.wake:
		case <-ticker.C:
			if err := d.checkHeartbeat(); err != nil {
				return err
			}
		case <-idle:
			if !d.wanted() {
				return nil
			}
		case m, open := <-d.transport.in:
			if !open {
				return d.transport.err
			}
			if err := d.receiveAll(m); err != nil {
				return err
			}
		}
		d.advance(ctx)
		if d.wanted() {
			idle = nil
		} else if idle == nil {
			idle = time.After(idleTimeout)
		}
	}
}

func (d *dispatcher) checkHeartbeat() error {
	due, err := d.heartbeat.tick(d.roundTrip != nil)
	if due {
		d.start(&roundTrip{steps: []step{{kind: beat}}})
	}
	return err
}

func (d *dispatcher) wanted() bool {
	d.hub.mu.Lock()
	defer d.hub.mu.Unlock()
	return len(d.hub.subscribers) > 0
}

// advance takes what the hub's callers have asked for.
func (d *dispatcher) advance(ctx context.Context) {
	h := d.hub
	h.mu.Lock()
	left := h.left
	h.left = nil
	free := d.roundTrip == nil && ctx.Err() == nil
	var requests []request
	if free {
		requests, h.requests = h.requests, nil
	}
	h.mu.Unlock()
	for _, sub := range left {
		d.routes.assign(sub, nil)
	}
	if free && len(requests)+len(d.routes.unused) > 0 {
		d.start(plan(requests, &d.routes))
	}
}

func (d *dispatcher) start(next *roundTrip) {
	d.heartbeat.progressed()
	d.send(next)
}

func (d *dispatcher) send(next *roundTrip) {
	d.roundTrip = next
	var queries []byte
	for _, s := range next.steps {
		queries = proto.Append(queries, s.message())
	}
	d.transport.send(queries)
}

// receiveAll takes first and what has already arrived behind it.
func (d *dispatcher) receiveAll(first message) error {
	d.heartbeat.heard()
	err := d.receive(first)
	for n := min(len(d.transport.in), maxBatch-1); n > 0 && err == nil; n-- {
		err = d.receive(<-d.transport.in)
	}
	d.routes.deliver()
	return err
}

func (d *dispatcher) receive(m message) error {
	switch m.kind {
	case proto.NotificationResponse:
		var n pgproto3.NotificationResponse
		if n.Decode(m.body) == nil {
			d.routes.add(Notification{PID: n.PID, Channel: n.Channel, Payload: n.Payload})
			return nil
		}
	case proto.ErrorResponse:
		err := proto.DecodeError(m.body)
		if err.IsFatal() || d.roundTrip == nil {
			return err
		}
		d.roundTrip.steps[d.roundTrip.done].err = err
		return nil
	case proto.ReadyForQuery:
		if d.roundTrip != nil {
			return d.ready()
		}
	case proto.CommandComplete, proto.EmptyQueryResponse, proto.NoticeResponse, proto.ParameterStatus:
		return nil
	}
	return proto.Fatalf(proto.ProtocolViolation, "the server sent a malformed or untimely message of type %q", m.kind)
}

func (d *dispatcher) ready() error {
	current := d.roundTrip
	s := current.steps[current.done]
	switch {
	case s.kind == overrideDefaults && s.err != nil:
		if s.err.Code != proto.QueryCanceled {
			return s.err
		}
		d.send(&roundTrip{steps: []step{{kind: overrideDefaults, text: s.text}}}) // The very timeout that it turns off has cancelled it.
		return nil
	case s.kind == listen && s.err != nil:
		current.refused[s.text] = s.err
	case s.kind == listen:
		d.routes.open(s.text)
	}
	d.heartbeat.progressed()
	current.done++
	if current.done == len(current.steps) {
		d.roundTrip = nil
		d.routes.deliver()
		d.answer(current)
	}
	return nil
}

func (d *dispatcher) answer(finished *roundTrip) {
	for _, req := range finished.requests {
		sub := req.subscriber
		if sub.gone() {
			continue
		}
		if err := finished.refusal(req); err != nil {
			d.routes.assign(sub, nil)
			d.hub.mu.Lock()
			d.hub.failLocked(sub, err)
			d.hub.mu.Unlock()
		} else {
			d.routes.assign(sub, req.channels)
			d.hub.acknowledge(sub)
		}
	}
	d.hub.reportFailures()
}
