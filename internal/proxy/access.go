package proxy

import (
	"context"
	"net/netip"
	"os"
	"slices"

	"pooler/internal/admin"
	"pooler/internal/auth"
	"pooler/internal/config"
)

func (p *Proxy) accessOf(user string) admin.Access {
	switch cfg := p.config(); {
	case slices.Contains(cfg.AdminUsers, user):
		return admin.AdminAccess
	case cfg.AuthType == config.AuthAny, slices.Contains(cfg.StatsUsers, user):
		return admin.StatsAccess
	}
	return admin.NoAccess
}

// isOwner reports whether this is the pooler's own Unix user at the console, who could read its files anyway.
func (a *arrival) isOwner() bool {
	if a.startup.User != consoleName || !a.config.IsConsole(a.startup.Database) || !a.origin.isUnix() {
		return false
	}
	uid, err := a.peerUID()
	return err == nil && int(uid) == os.Getuid()
}

// IsConsoleUser reports whether this is the password of one of admin_users or stats_users.
func (p *Proxy) IsConsoleUser(ctx context.Context, user, password string, from netip.Addr) bool {
	cfg := p.config()
	claim := auth.Claim{User: user, Password: password, Database: consoleName, Addr: from}
	return cfg.auth.Verify(ctx, claim, slices.Concat(cfg.AdminUsers, cfg.StatsUsers))
}
