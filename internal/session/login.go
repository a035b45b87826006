package session

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// Start begins the session of a client that has been sent AuthenticationOk. Its login completes with Greet, or else
// on a backend, which also judges its startup parameters. keyData is its BackendKeyData message.
func (s *Session) Start(options *Options, startup []proto.Setting, keyData []byte) {
	values := make(map[string]string, len(startup))
	for _, setting := range startup {
		values[strings.ToLower(setting.Name)] = setting.Value
	}
	s.defaults, s.keyData = settings.Of(values), keyData
	s.startup, s.settings = s.defaults, s.defaults
	s.Configure(options)
}

// Greet completes the login with these parameters. Any that prove wrong are corrected after the first request.
func (s *Session) Greet(parameters settings.Values, plan *Plan) {
	s.announce(parameters, plan)
	plan.ToClient.Copy(s.keyData)
	plan.ToClient.Ready(proto.Idle)
	s.keyData = nil
}

// LoggingIn reports whether the client still waits for its first ReadyForQuery.
func (s *Session) LoggingIn() bool { return s.keyData != nil }

// Parameters returns what the client has been told.
func (s *Session) Parameters() settings.Values { return s.told }

// Defaults returns the client's startup parameters, under lower-case names.
func (s *Session) Defaults() settings.Values { return s.startup }
