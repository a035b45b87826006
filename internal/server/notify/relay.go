package notify

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// linger keeps the connection for a client that listens again at once.
const linger = time.Second

// relay is the state of one connection. It belongs to the hub's goroutine.
type relay struct {
	hub    *Hub
	wire   *wire
	routes routes
	round  *round // the one under way, or nil
}

// serve returns nil when the connection is no longer wanted.
func (r *relay) serve(ctx context.Context, conn *backend.Conn) error {
	r.start(&round{steps: []step{{verb: tune, text: tuning(conn.Parameters)}}})
	var idle <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.hub.wake:
		case <-idle:
			if !r.wanted() {
				return nil
			}
		case m, open := <-r.wire.in:
			if !open {
				return r.wire.err
			}
			if err := r.receiveAll(m); err != nil {
				return err
			}
		}
		r.advance(ctx)
		if r.wanted() {
			idle = nil
		} else if idle == nil {
			idle = time.After(linger)
		}
	}
}

func (r *relay) wanted() bool {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return len(r.hub.members) > 0
}

// advance takes what the hub's callers have asked for.
func (r *relay) advance(ctx context.Context) {
	h := r.hub
	h.mu.Lock()
	departed := h.departed
	h.departed = nil
	free := r.round == nil && ctx.Err() == nil
	var requests []request
	if free {
		requests, h.requests = h.requests, nil
	}
	h.mu.Unlock()
	for _, m := range departed {
		r.routes.assign(m, nil)
	}
	if free && len(requests)+len(r.routes.unwanted) > 0 {
		r.start(plan(requests, &r.routes))
	}
}

func (r *relay) start(next *round) {
	r.round = next
	var queries []byte
	for _, s := range next.steps {
		queries = proto.Append(queries, &pgproto3.Query{String: s.query()})
	}
	r.wire.send(queries)
}

// receiveAll takes first and what has already arrived behind it.
func (r *relay) receiveAll(first message) error {
	err := r.receive(first)
	for n := min(len(r.wire.in), maxBatch-1); n > 0 && err == nil; n-- {
		err = r.receive(<-r.wire.in)
	}
	r.routes.deliver()
	return err
}

func (r *relay) receive(m message) error {
	switch m.kind {
	case proto.NotificationResponse:
		var n pgproto3.NotificationResponse
		if n.Decode(m.body) == nil {
			r.routes.add(Notification{PID: n.PID, Channel: n.Channel, Payload: n.Payload})
			return nil
		}
	case proto.ErrorResponse:
		err := proto.DecodeError(m.body)
		if err.IsFatal() || r.round == nil {
			return err
		}
		r.round.steps[r.round.done].err = err
		return nil
	case proto.ReadyForQuery:
		if r.round != nil {
			return r.ready()
		}
	case proto.CommandComplete, proto.EmptyQueryResponse, proto.NoticeResponse, proto.ParameterStatus:
		return nil
	}
	return proto.Fatalf(proto.ProtocolViolation, "the server sent a malformed or untimely message of type %q", m.kind)
}

func (r *relay) ready() error {
	current := r.round
	s := current.steps[current.done]
	switch {
	case s.verb == tune && s.err != nil:
		if s.err.Code != proto.QueryCanceled {
			return s.err
		}
		r.start(&round{steps: []step{{verb: tune, text: s.text}}}) // struck by the timeout that it turns off
		return nil
	case s.verb == listen && s.err != nil:
		current.refused[s.text] = s.err
	case s.verb == listen:
		r.routes.open(s.text)
	}
	current.done++
	if current.done == len(current.steps) {
		r.round = nil
		r.routes.deliver()
		r.answer(current)
	}
	return nil
}

func (r *relay) answer(finished *round) {
	for _, req := range finished.requests {
		m := req.member
		if m.gone() {
			continue
		}
		if err := finished.refusal(req); err != nil {
			r.routes.assign(m, nil)
			r.hub.mu.Lock()
			r.hub.failLocked(m, err)
			r.hub.mu.Unlock()
		} else {
			r.routes.assign(m, req.channels)
			r.hub.acknowledge(m)
		}
	}
	r.hub.reportFailures()
}
