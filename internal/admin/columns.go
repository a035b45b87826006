package admin

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"pooler/internal/observe/stats"
)

// Exporters count these columns, so anything of our own belongs in a new command.

func poolColumns(p stats.Pool) []cell {
	return []cell{
		text("database", p.Database),
		text("user", p.User),
		integer("cl_active", p.ClientsActive),
		integer("cl_waiting", p.ClientsWaiting),
		integer("cl_active_cancel_req", p.CancelsActive),
		integer("cl_waiting_cancel_req", p.CancelsWaiting),
		integer("sv_active", p.ServersActive),
		integer("sv_active_cancel", p.ServersActiveCancel),
		integer("sv_being_canceled", p.ServersBeingCanceled),
		integer("sv_idle", p.ServersIdle),
		integer("sv_used", p.ServersUsed),
		integer("sv_tested", p.ServersTested),
		integer("sv_login", p.ServersLogin),
		integer("maxwait", p.MaxWait/time.Second),
		integer("maxwait_us", p.MaxWait%time.Second/time.Microsecond),
		text("pool_mode", p.Mode),
		optional("load_balance_hosts", p.LoadBalanceHosts),
	}
}

func databaseColumns(d stats.Database) []cell {
	return []cell{
		text("name", d.Name),
		optional("host", d.Host),
		integer("port", d.Port),
		text("database", d.ServerDatabase),
		optional("force_user", d.ForceUser),
		integer("pool_size", d.PoolSize),
		integer("min_pool_size", d.MinPoolSize),
		integer("reserve_pool_size", d.ReservePoolSize),
		integer("server_lifetime", d.ServerLifetime/time.Second),
		optional("pool_mode", d.PoolMode),
		optional("load_balance_hosts", d.LoadBalanceHosts),
		integer("max_connections", d.MaxConnections),
		integer("current_connections", d.Connections),
		integer("max_client_connections", d.MaxClientConnections),
		integer("current_client_connections", d.ClientConnections),
		flag("paused", d.Paused),
		flag("disabled", d.Disabled),
	}
}

func settingColumns(s stats.Setting) []cell {
	return []cell{
		text("key", s.Name),
		text("value", s.Value).nullIf(s.Optional && s.Value == ""),
		text("default", s.Default).nullIf(s.Optional && s.Default == ""),
		yesOrNo("changeable", s.Changeable),
	}
}

func userColumns(u stats.User) []cell {
	return []cell{
		text("name", u.Name),
		text("pool_size", padded(u.PoolSize)),
		text("reserve_pool_size", padded(u.ReservePoolSize)),
		optional("pool_mode", u.PoolMode),
		integer("max_user_connections", u.MaxConnections),
		integer("current_connections", u.Connections),
		integer("max_user_client_connections", u.MaxClientConnections),
		integer("current_client_connections", u.ClientConnections),
	}
}

// padded lines a number up in a text column, at the width that PgBouncer uses.
func padded(number *int) string {
	if number == nil {
		return ""
	}
	return fmt.Sprintf("%9d", *number)
}

func peerColumns(p stats.Peer) []cell {
	return []cell{
		integer("peer_id", p.ID),
		optional("host", p.Host),
		integer("port", p.Port),
		integer("pool_size", p.PoolSize),
	}
}

func peerPoolColumns(p stats.Peer) []cell {
	return []cell{
		integer("peer_id", p.ID),
		integer("cl_active_cancel_req", p.CancelsActive),
		integer("cl_waiting_cancel_req", p.CancelsWaiting),
		integer("sv_active_cancel", p.ServersActiveCancel),
		integer("sv_login", p.ServersLogin),
	}
}

func dnsHostColumns(h stats.DNSHost) []cell {
	addrs := make([]string, len(h.Addrs))
	for i, addr := range h.Addrs {
		addrs[i] = netip.AddrPortFrom(addr, 0).String() // PgBouncer shows each with port 0
	}
	return []cell{
		text("hostname", h.Name),
		bigint("ttl", int64(max(h.TTL, 0)/time.Second)),
		text("addrs", strings.Join(addrs, ",")),
	}
}

func dnsZoneColumns(z stats.DNSZone) []cell {
	return []cell{text("zonename", z.Name), bigint("serial", int64(z.Serial)), integer("count", z.Hosts)}
}

// lists shows 0 for PgBouncer's free lists, since we keep none.
func lists(p Pooler) []cell {
	l := p.Lists()
	return []cell{
		integer("databases", l.Databases),
		integer("users", l.Users),
		integer("peers", l.Peers),
		integer("pools", l.Pools),
		integer("peer_pools", l.PeerPools),
		integer("free_clients", 0),
		integer("used_clients", l.Clients),
		integer("login_clients", l.LoginClients),
		integer("free_servers", 0),
		integer("used_servers", l.Servers),
		integer("dns_names", l.DNSNames),
		integer("dns_zones", l.DNSZones),
		integer("dns_queries", 0),
		integer("dns_pending", 0),
	}
}

func runState(p Pooler) []cell {
	state := p.State()
	return []cell{
		yesOrNo("active", state == stats.Running),
		yesOrNo("paused", state == stats.Paused),
		yesOrNo("suspended", state == stats.Suspended),
	}
}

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

func hostColumns(h stats.Host) []cell {
	return []cell{
		text("database", h.Database),
		text("host", h.Name),
		optional("addr", h.Addr),
		integer("port", h.Port),
		optional("role", h.Role),
		text("health", h.Health),
		seconds("lag_seconds", h.Lag).nullIf(!h.HasLag),
		rounded("read_share", h.Share, 3).nullIf(!h.Routing),
		numeric("standby_reads", h.Reads).nullIf(!h.Routing),
		optional("problem", h.Problem),
		optional("last_error", h.LastError),
		seconds("last_error_age_seconds", time.Since(h.LastErrorAt)).nullIf(h.LastError == ""),
	}
}

func readColumns(r stats.PrimaryReads) []cell {
	return []cell{text("database", r.Database), text("reason", r.Reason.String()), numeric("reads", r.Reads)}
}

func holderColumns(h stats.Holder) []cell {
	return []cell{
		text("database", h.Database),
		text("user", h.User),
		text("application_name", h.ApplicationName),
		text("addr", h.Addr),
		integer("active", h.Active),
		integer("idle_in_transaction", h.Idle),
		integer("pinned", h.Pinned),
		seconds("longest_seconds", h.Longest).nullIf(h.Held() == 0),
		seconds("active_seconds", h.ActiveTime),
		seconds("idle_in_transaction_seconds", h.IdleTime),
		seconds("pinned_seconds", h.PinnedTime),
	}
}

func applicationColumns(a stats.Application) []cell {
	return []cell{
		text("database", a.Database),
		text("user", a.User),
		text("application", a.Name),
		integer("weight", a.Weight),
		integer("max_server_connections", a.Max),
		integer("reserved_server_connections", a.Reserved),
		seconds("queue_delay_target", a.DelayTarget),
		integer("active", a.Active),
		integer("waiting", a.Waiting),
		rounded("share", a.Share, 3),
		seconds("max_wait_seconds", a.MaxWait),
		rounded("mean_wait_ms", a.MeanWait.Seconds()*1000, 3),
		flag("shedding", a.Shedding),
		numeric("served", a.Served),
		numeric("shed", a.Shed),
		rounded("backend_seconds", a.BackendTime, 3),
		rounded("wait_seconds", a.WaitTime, 3),
	}
}

func statefulColumns(s stats.Stateful) []cell {
	return []cell{
		text("database", s.Database),
		text("kind", s.Kind),
		text("name", s.Name),
		text("used_by", s.UsedBy),
		text("effect", s.Effect),
		optional("through", s.Through),
		numeric("asks", s.Asks),
	}
}

func adviceColumns(a stats.Advice) []cell {
	unknown := a.Advised == 0
	return []cell{
		text("database", a.Database),
		text("user", a.User),
		text("diagnosis", string(a.Diagnosis)),
		integer("pool_size", a.Size),
		integer("advised_size", a.Advised).nullIf(unknown),
		rounded("peak_rate", a.PeakRate, 1).nullIf(unknown),
		rounded("hold_ms", a.HoldTime.Seconds()*1000, 3).nullIf(a.HoldTime == 0),
		rounded("in_use", a.Needed, 1).nullIf(unknown),
		optional("setting", a.Setting),
		text("action", a.Action),
		text("evidence", strings.TrimSpace(a.Evidence+" "+a.Names)),
		text("severity", a.Severity.String()),
		optional("cause", a.Cause),
		integer("waiting", a.Waiting),
		seconds("max_wait_seconds", a.MaxWait),
	}
}

func seconds(name string, d time.Duration) cell { return rounded(name, d.Seconds(), 3) }

func rounded(name string, value float64, decimals int) cell {
	scale := math.Pow10(decimals)
	return cell{name, pgtype.Float8OID, 8, math.Round(value*scale) / scale}
}
