package stats

import (
	"maps"
	"sync"

	"pooler/internal/proto"
)

// Failures counts what has gone wrong, for the metrics. Any goroutine may use it. The zero value is empty.
type Failures struct {
	mu                   sync.Mutex
	errors               map[Cause]uint64
	timeouts             map[string]uint64
	logins, serverLogins uint64
}

// Count notes the error that a client was ended or, at its login, refused with.
func (f *Failures) Count(err *proto.Error, atLogin bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.errors == nil {
		f.errors, f.timeouts = map[Cause]uint64{}, map[string]uint64{}
	}
	f.errors[causeOf(err)]++
	if err.Timeout != "" {
		f.timeouts[err.Timeout]++
	}
	if atLogin {
		f.logins++
	}
}

// CountServerLogin notes a dial that has failed.
func (f *Failures) CountServerLogin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serverLogins++
}

// Overview returns an Overview that has only the failures filled in.
func (f *Failures) Overview() Overview {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Overview{Errors: maps.Clone(f.errors), Timeouts: maps.Clone(f.timeouts), LoginFailures: f.logins, ServerLoginFailures: f.serverLogins}
}

func causeOf(err *proto.Error) Cause {
	if err.Timeout != "" {
		return CauseTimeout
	}
	switch err.Code {
	case proto.InvalidAuthorization, proto.InvalidPassword:
		return CauseAuthentication
	case proto.TooManyConnections:
		return CauseTooMany
	case proto.InvalidCatalogName:
		return CauseNoDatabase
	case proto.ConnectionFailure:
		return CauseServer
	case proto.AdminShutdown, proto.CannotConnectNow:
		return CauseShutdown
	case proto.ProtocolViolation, proto.FeatureNotSupported:
		return CauseProtocol
	case proto.ConfigurationLimit, proto.ProgramLimitExceeded:
		return CauseLimit
	case proto.InternalError:
		return CauseInternal
	}
	return CauseOther
}
