package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Session is what one client believes about its connection.
type Session struct {
	options     *Options
	nextOptions *Options // takes effect between links

	backend   *Backend // nil unless linked
	last      *Backend
	lastVisit uint64 // of last, when this session left it
	phase     phase
	retries   uint8 // backends that failed before the waiting request was sent

	request                  stream
	scanner                  *sqlscan.Scanner // not nil while a Query is streamed
	stalled                  bool             // the next request is not waiting for more of its bytes
	wantsBackend             bool
	canceled                 bool // the waiting request must fail and not run
	skipping                 bool // an error has discarded everything up to the next Sync
	owesReady                bool // a ReadyForQuery is withheld until the backend is settled
	left                     bool
	riding, ridingMidMessage bool   // see Board
	parsed                   bool   // the ride's Parse has succeeded
	keyData                  []byte // the BackendKeyData message, until the login is complete

	tracks   bool      // connection state follows the client
	listener *listener // nil unless it listens

	mapsNames bool // named statements get internal names
	names     map[string]*statement
	unnamed   *statement

	startup  settings.Values
	baseline settings.Values // of its backends
	defaults settings.Values // startup over baseline
	settings settings.Values // what a backend needs for this client, defaults included
	told     settings.Values // the parameters that the client has been sent
	parsing  parsing
}

// stream is the unread end of a message that is passed on as it arrives.
type stream struct {
	remaining int
	passing   bool // otherwise it is dropped
}

// take consumes the part of data that belongs to the message.
func (st *stream) take(data []byte, out *proto.Output) []byte {
	part := data[:min(st.remaining, len(data))]
	st.remaining -= len(part)
	if st.passing {
		out.Forward(part)
	}
	return part
}

func (st *stream) midMessage() bool { return st.remaining > 0 && st.passing }

// Configure changes the options, at once or when the present link ends.
func (s *Session) Configure(options *Options) {
	s.nextOptions = options
	if s.backend != nil {
		return
	}
	s.options = options
	s.tracks = options.Track && options.Mode != config.SessionMode || s.Listens()
	s.parsing.scan.Mentions = s.tracks && options.CheckAlways
	if len(s.names) == 0 {
		s.mapsNames = options.Mode != config.SessionMode && options.MaxPrepared > 0
	}
}

// NeedsBackend reports whether the session can go no further without Attach.
func (s *Session) NeedsBackend() bool {
	return s.backend == nil && !s.left && (s.wantsBackend || s.keyData != nil)
}

// Tag equals the Tag of a backend that needs no change of settings for this session.
func (s *Session) Tag() uint64 { return s.settings.Hash(s.options.Shared.seed) }

// Attach links an unused backend. With check, it must answer the check query first.
func (s *Session) Attach(b *Backend, check bool, plan *Plan) {
	continuous := s.last == b && s.lastVisit == b.visit
	b.visit++
	b.link = link{unnamedHere: continuous && b.unnamedHere, needsCheck: check && s.options.CheckQuery != ""}
	if !continuous && b.used {
		b.foreignSequences, b.wipe = true, b.hidden || s.tracks && s.options.CheckAlways
	}
	s.backend, s.wantsBackend = b, false
	if b.connected || b.ConnectQuery == "" {
		s.adoptBaseline()
	}
	s.closeForeignAliases(plan)
	s.settle(plan)
}

// Releasable reports whether the link can end.
func (s *Session) Releasable() bool {
	b := s.backend
	return b.lost || s.atRest() && (s.left || !b.touched || !s.linkedForLife() && b.pinnedIn == nil && !b.lingering)
}

func (s *Session) linkedForLife() bool { return s.options.Mode == config.SessionMode }

// atRest reports whether the backend is idle, with nothing under way in either direction.
func (s *Session) atRest() bool {
	b := s.backend
	return s.phase == serving && s.betweenTransactions() && b.response.remaining == 0 && !b.partial
}

func (s *Session) betweenTransactions() bool {
	b := s.backend
	return b.status == proto.Idle && b.replies.empty() && !b.unsynced && !s.request.midMessage()
}

// Detach ends a releasable link. A backend that is not reusable must be closed.
func (s *Session) Detach() (reusable bool) {
	b := s.backend
	s.backend, s.last, s.lastVisit, s.phase = nil, b, b.visit, serving
	b.used = b.used || b.touched
	b.Unpin()
	b.tag = b.applied.Hash(s.options.Shared.seed)
	b.midRequest = s.request.midMessage()
	if s.nextOptions != s.options {
		s.Configure(s.nextOptions)
	}
	return b.doubt == ""
}

// Leave ends the session. Its backend is releasable at once, or after the replies to what the plan sends.
func (s *Session) Leave(plan *Plan) {
	s.left = true
	switch b := s.backend; {
	case b == nil || b.lost || s.phase != serving && s.phase != subscribing && s.phase != awaitingPin:
	case s.atRest(), s.phase != serving:
		s.settle(plan)
	case b.replies.empty():
		b.lose("its client left in a transaction")
	default:
		b.lose("its client left during a query")
	}
}

// BackendFailed reports that the linked backend cannot go on. The client outlives it if it loses nothing by that.
func (s *Session) BackendFailed(err *proto.Error, plan *Plan) {
	const maxRetries = 10
	b := s.backend
	switch {
	case b.lost:
		return
	case !b.touched && s.retries < maxRetries:
		s.retries++
	case !s.betweenTransactions() || s.phase != serving || s.linkedForLife() || b.pinnedIn != nil:
		plan.Fatal = err.AsFatal()
	}
	b.lose(err.Message)
}

// Cancel takes a cancel request. It reports whether the server must be asked; a request that has not been sent
// fails here instead.
func (s *Session) Cancel() (askServer bool) {
	b := s.backend
	if b != nil && b.touched {
		return s.phase == serving && !b.replies.empty()
	}
	if s.keyData == nil && s.stalled && !s.riding {
		s.canceled, s.wantsBackend = true, false
	}
	return false
}

// Statements counts the client's named statements.
func (s *Session) Statements() int { return len(s.names) }
