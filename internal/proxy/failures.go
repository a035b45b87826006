package proxy

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// failures counts what has gone wrong, for the metrics.
type failures struct {
	logins, serverLogins atomic.Uint64

	mu       sync.Mutex // no other lock is taken under it
	errors   map[stats.Cause]uint64
	timeouts map[string]uint64
}

// count notes the error that a client was ended or refused with.
func (f *failures) count(err *proto.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.errors == nil {
		f.errors, f.timeouts = map[stats.Cause]uint64{}, map[string]uint64{}
	}
	cause := causeOf(err)
	if err.Timeout != "" {
		cause = stats.CauseTimeout
		f.timeouts[err.Timeout]++
	}
	f.errors[cause]++
}

// countLogin leaves out a peer that was told nothing, as a health check is.
func (f *failures) countLogin(err error) {
	if reply, ok := errors.AsType[*proto.Error](err); ok {
		f.logins.Add(1)
		f.count(reply)
	}
}

func causeOf(err *proto.Error) stats.Cause {
	switch err.Code {
	case proto.InvalidAuthorization, proto.InvalidPassword:
		return stats.CauseAuthentication
	case proto.TooManyConnections:
		return stats.CauseTooMany
	case proto.InvalidCatalogName:
		return stats.CauseNoDatabase
	case proto.ConnectionFailure:
		return stats.CauseServer
	case proto.AdminShutdown, proto.CannotConnectNow:
		return stats.CauseShutdown
	case proto.ProtocolViolation, proto.FeatureNotSupported:
		return stats.CauseProtocol
	case proto.ConfigurationLimit, proto.ProgramLimitExceeded:
		return stats.CauseLimit
	case proto.InternalError:
		return stats.CauseInternal
	}
	return stats.CauseOther
}

// Overview returns what is counted for the pooler as a whole.
func (p *Proxy) Overview() stats.Overview {
	cfg, f := p.config(), &p.failures
	overview := stats.Overview{
		MaxClients: cfg.MaxClientConn, MaxLabeled: cfg.MetricsMaxPools,
		LoginFailures: f.logins.Load(), ServerLoginFailures: f.serverLogins.Load(),
	}
	p.mu.Lock()
	overview.Clients = p.admitted
	p.mu.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	overview.Errors, overview.Timeouts = maps.Clone(f.errors), maps.Clone(f.timeouts)
	return overview
}
