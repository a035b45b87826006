package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Session is one client's side of the protocol.
type Session struct {
	options *Options
	// nextOptions takes effect between links.
	nextOptions *Options
	state       connstate.Client
	statements  prepared.Client

	// backend is nil unless the session is linked.
	backend *Backend
	// last is the backend that the session left last, and lastLink the number of that link.
	last     *Backend
	lastLink uint64
	// batch is nil until a request is first looked at for one.
	batch *batchCandidate

	// request is the rest of the client's message that is being passed on.
	request stream
	// scanner is not nil while a Query is streamed.
	scanner *sqlscan.Scanner
	// refusal is set if the waiting request must fail and not run.
	refusal *proto.Error
	// keyData is the BackendKeyData message, until the login is complete.
	keyData string

	// The small fields are together, because every idle client pays for padding.

	// unnamedReplaced is set if the unnamed statement has changed since the last link, with no backend.
	unnamedReplaced bool
	// aheadFailed is set if a request of ours has failed ahead of the waiting one.
	aheadFailed bool
	block       deferredBlock
	// retries counts the backends that failed before the waiting request was sent.
	retries uint8
	// stalled is set if the next request waits for something other than more of its bytes.
	stalled      bool
	wantsBackend bool
	awaitsPin    bool
	// skipping is set if an error has discarded everything up to the next Sync.
	skipping bool
	// left is set once the client has gone.
	left bool
	// runsUnlinked is set while a request runs in a batch, or the pooler itself answers it.
	runsUnlinked bool
	// midBatchResponse is set if the client has been sent part of a message from a batch.
	midBatchResponse bool
	// loginUnchecked is set until the server is known to admit a new client of the role.
	loginUnchecked bool
}

// Start begins the session of a client that has been sent AuthenticationOk. Its login completes with Greet, or else
// on a backend, which also checks its startup parameters. keyData is its BackendKeyData message.
func (s *Session) Start(options *Options, startup []proto.Setting, keyData []byte) {
	s.state.Start(startup)
	s.keyData, s.loginUnchecked = string(keyData), true
	s.Configure(options)
}

func (s *Session) announce(reported settings.Values, plan *Plan) {
	if s.state.Announce(reported, &plan.ToClient) {
		s.statements.SetParameters(reported, s.state.Settings())
	}
}

// Configure changes the options, at once or when the present link ends.
func (s *Session) Configure(options *Options) {
	s.nextOptions = options
	if s.backend != nil {
		return
	}
	s.options = options
	s.state.Configure(&options.Options, !options.sessionMode())
	s.statements.Configure(!options.sessionMode() && options.MaxPrepared > 0)
	s.statements.SetCatalog(nil, s.state.Tracks() && options.CheckAlways)
}

// LoggingIn reports whether the client still waits for its first ReadyForQuery.
func (s *Session) LoggingIn() bool { return s.keyData != "" }

// Startup returns the client's startup parameters, under lower-case names.
func (s *Session) Startup() settings.Values { return s.state.Startup() }

// Parameters returns the parameters that the client has been sent.
func (s *Session) Parameters() settings.Values { return s.state.Told() }

// Statements counts the client's named statements.
func (s *Session) Statements() int { return s.statements.Len() }
