package upstream

import (
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// standby is the one endpoint of a Dialer, whose password and watchers are those of the primary's.
type standby struct {
	primary *Dialer
	at      topology.Endpoint
}

// NewStandbyDialer returns a Dialer for one of the same database's standbys. It needs Configure.
func (d *Dialer) NewStandbyDialer(at topology.Endpoint, limited budget.Pool) *Dialer {
	other := d.servers.NewDialer(d.Database, d.User, limited)
	other.standby = &standby{d, at}
	return other
}

// NoteError keeps an error of a standby's Dialer for SHOW HOSTS.
func (d *Dialer) NoteError(err error) { d.hosts().NoteError(d.standby.at, err.Error()) }

// closeReason leaves the role out, which is wrong only for the primary's connections.
func (s *standby) closeReason() string {
	reason, cluster := s.primary.CloseReason(s.at), s.primary.hosts()
	switch {
	case !cluster.HasEndpoint(s.at):
		return reason
	case cluster.IsSilent(s.at):
		return topology.Silent
	}
	return ""
}
