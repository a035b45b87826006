package proxy

import (
	"context"
	"net/netip"
	"slices"

	"pooler/internal/auth"
)

// IsOperator reports whether this is the password of one of admin_users or stats_users.
func (p *Proxy) IsOperator(ctx context.Context, user, password string, from netip.Addr) bool {
	cfg := p.config()
	claim := auth.Claim{User: user, Password: password, Database: consoleName, Addr: from}
	return cfg.auth.Verify(ctx, claim, slices.Concat(cfg.AdminUsers, cfg.StatsUsers))
}
