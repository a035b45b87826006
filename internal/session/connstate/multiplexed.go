package connstate

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// SetMultiplexed says whether the pool's server is itself a transaction pooler, which loses settings and hands them on.
func (sh *Shared) SetMultiplexed(multiplexed bool) { sh.multiplexed.Store(multiplexed) }

// survivesPooler knows the settings that PgBouncer carries, and one that drivers set and whose loss does no harm.
func survivesPooler(name string) bool {
	switch name {
	case "application_name", "client_encoding", "datestyle", "standard_conforming_strings", "timezone", "extra_float_digits":
		return true
	}
	return false
}

func multiplexedError(name string) *proto.Error {
	return proto.Errorf(proto.FeatureNotSupported, "cannot keep %s for this client, because the server is itself a transaction pooler", name).
		WithHint("Connect the pooler to PostgreSQL itself or to a session pooler, or use SET LOCAL.")
}

// CheckStartup returns the error for a client whose startup parameters would reach other clients.
func (b *Backend) CheckStartup() *proto.Error {
	if !b.shared.multiplexed.Load() {
		return nil
	}
	for name := range b.client.startup.All() {
		if !survivesPooler(name) {
			return multiplexedError(name).AsFatal()
		}
	}
	return nil
}

// CheckSets is CheckStartup for a request that is about to run.
func (b *Backend) CheckSets(e sqlscan.Effects) *proto.Error {
	if !b.shared.multiplexed.Load() {
		return nil
	}
	for _, setting := range e.Result().Settings {
		if name, ok := setting.Constant(); ok && setting.LocalParam == 0 && !survivesPooler(name) {
			return multiplexedError(name)
		}
	}
	if e.Flags&sqlscan.SetsUnknown != 0 {
		return multiplexedError("a setting")
	}
	return nil
}
