package session

import "pooler/internal/proto"

// Activity is what a session is waiting for.
type Activity uint8

// The activities.
const (
	Idle              Activity = iota // It waits for the client, outside a transaction.
	IdleInTransaction                 // It waits for the client, inside a transaction.
	Running                           // It waits for the answer to the client's request.
	Preparing                         // It waits for the answer to our own query, ahead of the request.
	Cleaning                          // It waits for the answer to our own query, after the request.
)

// Activity says what the session is waiting for.
func (s *Session) Activity() Activity {
	switch b := s.backend; {
	case s.runsUnlinked:
		return Running
	case b == nil && s.block.open:
		return IdleInTransaction
	case b == nil:
		return Idle
	case b.phase != serving && !b.touched:
		return Preparing
	case b.phase != serving:
		return Cleaning
	case !b.replies.empty(), s.awaitsPin:
		return Running
	case b.status != proto.Idle || b.unsynced:
		return IdleInTransaction
	}
	return Idle
}

// AwaitsServer reports whether the linked backend owes a reply.
func (s *Session) AwaitsServer() bool { return s.backend != nil && s.backend.Running() }

// AtBoundary reports whether the client is between transactions, and is owed nothing.
func (s *Session) AtBoundary() bool {
	return s.Activity() == Idle && !s.stalled && !s.LoggingIn() && !s.MidResponse()
}

// Stalled reports whether the bytes that FromClient left wait for something other than more bytes.
func (s *Session) Stalled() bool { return s.stalled }

// WillAnswer reports whether the client is sure to be sent something, even if it sends no more.
func (s *Session) WillAnswer() bool {
	b := s.backend
	return s.stalled || s.runsUnlinked || b != nil && !b.replies.empty() && !b.unflushed && !b.copyIn && s.request.remaining == 0
}

// MidResponse reports whether the client has been sent part of a message, so that no error can follow.
func (s *Session) MidResponse() bool {
	return s.midBatchResponse || s.backend != nil && s.backend.response.midMessage() && !s.backend.routed.undoable
}
