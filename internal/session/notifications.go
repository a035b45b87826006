package session

import (
	"bytes"
	"encoding/binary"

	"pooler/internal/proto"
	"pooler/internal/session/connstate"
)

// Channels lists what the client listens to, in the server's encoding. The caller must not change the list.
func (s *Session) Channels() []string { return s.state.Channels() }

// Subscribed answers Plan.Subscribe: the shared connection listens to Channels, and has delivered all that came before.
func (s *Session) Subscribed(plan *Plan) {
	if s.waitsIn(subscribing) {
		s.backend.state.Subscribed()
		s.syncState(plan)
	}
}

// SharedConnectionLost reports whether the client can go on, because it is sure to have missed no notification.
func (s *Session) SharedConnectionLost(plan *Plan) bool {
	if s.waitsIn(subscribing) && (s.backend.state.SubscribeFailed() || !s.state.Listens()) {
		s.syncState(plan)
	}
	return !s.state.Listens()
}

// Notify takes a notification from the shared connection. unsent counts the bytes that the client has yet to read.
func (s *Session) Notify(n connstate.Notification, unsent int, plan *Plan) {
	if !s.state.HasListener() || s.left || plan.Fatal != nil {
		return
	}
	if b := s.backend; b != nil && n.PID == b.pid && b.state.NotifiesForClient() {
		n.PID = b.ClientPID
	}
	// PostgreSQL too holds notifications back until the transaction ends.
	if b := s.backend; s.skipping || s.block.open || b != nil && b.touched && !s.atRest() || s.MidResponse() {
		plan.Fatal = s.state.Enqueue(n, 0)
		return
	}
	plan.Fatal = s.state.Enqueue(n, unsent)
	s.deliverNotifications(plan)
}

func (s *Session) deliverNotifications(plan *Plan) {
	if err := s.state.Deliver(&plan.ToClient); err != nil {
		plan.Fatal = err
	}
}

// takeNotification takes one from the linked backend. Without tracking it may be for whoever had the backend before,
// so only session mode passes it on.
func (s *Session) takeNotification(f proto.Frame, plan *Plan) {
	if b := s.backend; s.state.Tracks() || b.inBatch {
		plan.Fatal = b.state.TakeNotification(f.Body(), b.pid, b.ClientPID)
		if plan.Fatal == nil && b.Pinned() && b.phase == serving && s.betweenTransactions() && !s.left {
			s.deliverNotifications(plan)
		}
	} else if s.options.sessionMode() {
		s.passNotification(f, plan)
	}
}

// passNotification gives a client's own notification the process ID that the client knows as its own.
func (s *Session) passNotification(f proto.Frame, plan *Plan) {
	b := s.backend
	text, own := bytes.CutPrefix(f.Body(), binary.BigEndian.AppendUint32(nil, b.pid))
	if own && b.touched {
		plan.ToClient.Message(f.Kind, string(binary.BigEndian.AppendUint32(nil, b.ClientPID)), string(text))
	} else {
		s.deliver(nil, f, plan)
	}
}
