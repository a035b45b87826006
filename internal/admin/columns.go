package admin

import (
	"cmp"
	"math"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"pooler/internal/stats"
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

func socketColumns(kind string) func(stats.Socket) []cell {
	return func(s stats.Socket) []cell {
		addr, port := splitAddress(s.Remote)
		localAddr, localPort := splitAddress(s.Local)
		if addr == "unix" {
			// Only one end has a name, and PgBouncer shows its port for both.
			port = max(port, localPort)
			localAddr, localPort = addr, port
		}
		return []cell{
			text("type", kind),
			text("user", cmp.Or(s.User, "(nouser)")),
			text("database", cmp.Or(s.Database, "(nodb)")),
			text("replication", cmp.Or(s.Replication, "none")),
			text("state", string(s.State)),
			text("addr", addr),
			integer("port", port),
			text("local_addr", localAddr),
			integer("local_port", localPort),
			text("connect_time", timestamp(s.ConnectTime)),
			text("request_time", timestamp(cmp.Or(s.RequestTime, s.ConnectTime))),
			integer("wait", s.Wait/time.Second),
			integer("wait_us", s.Wait%time.Second/time.Microsecond),
			flag("close_needed", s.CloseNeeded),
			text("ptr", pointer(s.ID)),
			text("link", pointer(s.Link)),
			integer("remote_pid", s.RemotePID),
			text("tls", s.TLS),
			text("application_name", s.ApplicationName),
			integer("prepared_statements", s.PreparedStatements),
			// The column is int4, and a driver refuses a value that outgrows it.
			integer("id", s.ID&math.MaxInt32),
		}
	}
}

func pinColumns(p stats.Pin) []cell {
	addr, port := splitAddress(p.Remote)
	return []cell{
		integer("id", p.ClientID&math.MaxInt32), // as in SHOW CLIENTS
		text("database", p.Database),
		text("user", p.User),
		text("application_name", p.ApplicationName),
		text("addr", addr),
		integer("port", port),
		integer("server_pid", p.ServerPID),
		text("reason", p.Reason),
		integer("age", p.Age/time.Second),
		integer("age_us", p.Age%time.Second/time.Microsecond),
		text("statement", p.Statement),
	}
}

// splitAddress gives a Unix socket the port in its file's name, ".s.PGSQL.5432".
func splitAddress(address net.Addr) (host string, port int) {
	switch address := address.(type) {
	case *net.TCPAddr:
		return address.IP.String(), address.Port
	case *net.UnixAddr:
		port, _ = strconv.Atoi(strings.TrimPrefix(path.Ext(address.Name), ".")) // an unnamed end has none
		return "unix", port
	default:
		return "", 0
	}
}

func timestamp(t time.Time) string {
	return t.Format("2006-01-02 15:04:05 MST")
}

// pointer stands in for a memory address, which scripts use only to join link to ptr.
func pointer(id uint64) string {
	if id == 0 {
		return ""
	}
	return "0x" + strconv.FormatUint(id, 16)
}

func trafficColumns(t stats.Traffic) []cell {
	return slices.Concat(
		[]cell{text("database", t.Database)},
		counterColumns("total_", "received", t.Totals),
		counterColumns("avg_", "recv", stats.Totals(t.Averages)),
	)
}

func counterColumns(prefix, received string, t stats.Totals) []cell {
	const microsecond = uint64(time.Microsecond)
	return []cell{
		numeric(prefix+"server_assignment_count", t.Assignments),
		numeric(prefix+"xact_count", t.Transactions),
		numeric(prefix+"query_count", t.Queries),
		numeric(prefix+received, t.Received),
		numeric(prefix+"sent", t.Sent),
		numeric(prefix+"xact_time", t.TransactionTime/microsecond),
		numeric(prefix+"query_time", t.QueryTime/microsecond),
		numeric(prefix+"wait_time", t.WaitTime/microsecond),
		numeric(prefix+"client_parse_count", t.ClientParses),
		numeric(prefix+"server_parse_count", t.ServerParses),
		numeric(prefix+"bind_count", t.Binds),
		numeric(prefix+"client_login_count", t.Logins),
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
	changeable := "no"
	if s.Changeable {
		changeable = "yes"
	}
	return []cell{
		text("key", s.Name),
		text("value", s.Value).nullIf(s.Optional && s.Value == ""),
		text("default", s.Default).nullIf(s.Optional && s.Default == ""),
		text("changeable", changeable),
	}
}

func versions(Pooler) []string { return []string{Version()} }

func versionColumns(version string) []cell { return []cell{text("version", version)} }
