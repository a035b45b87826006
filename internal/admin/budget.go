package admin

import (
	"fmt"
	"strings"

	"pooler/internal/observe/stats"
)

func budgetColumns(b stats.Budget) []cell {
	pools := make([]string, len(b.Pools))
	for i, p := range b.Pools {
		pools[i] = fmt.Sprintf("%s/%s=%d", p.Database, p.User, p.Connections)
	}
	unknown, alone := b.Measured.IsZero(), b.Fleet == ""
	return []cell{
		text("server", b.Server),
		text("mode", b.Mode),
		integer("ceiling", b.Ceiling).nullIf(unknown),
		integer("reserved", b.Reserved).nullIf(unknown),
		integer("headroom", b.Headroom),
		integer("others", b.Others).nullIf(unknown),
		integer("fleet_members", b.Members).nullIf(alone),
		integer("fleet_leased", b.FleetLeased).nullIf(alone),
		integer("budget", b.Allowed),
		integer("ours", b.Ours),
		integer("free", b.Free),
		integer("helpers", b.Helpers),
		text("pools", strings.Join(pools, ", ")),
	}
}
