package admin

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"pooler/internal/observe/stats"
)

// A socketRole is what a socket is for, as each command spells it.
type socketRole struct{ kind, statePrefix, task string }

type socket struct {
	stats.Socket
	socketRole
	linkFD int // linkFD is set for SHOW FDS only.
}

func inRole(r socketRole, snapshots []stats.Socket) []socket {
	rows := make([]socket, len(snapshots))
	for i := range snapshots {
		rows[i] = socket{Socket: snapshots[i], socketRole: r}
	}
	return rows
}

func clients(p Pooler) []socket { return inRole(socketRole{"C", "cl_", "client"}, p.Clients()) }
func servers(p Pooler) []socket { return inRole(socketRole{"S", "sv_", "server"}, p.Servers()) }
func sockets(p Pooler) []socket { return append(clients(p), servers(p)...) }

func activeSockets(p Pooler) []socket {
	return slices.DeleteFunc(sockets(p), func(s socket) bool { return s.Unread == 0 && s.Unsent == 0 })
}

func descriptors(p Pooler) []socket {
	rows := sockets(p)
	byID := make(map[uint64]int, len(rows))
	for i := range rows {
		byID[rows[i].ID] = rows[i].FD
	}
	for i := range rows {
		rows[i].linkFD = byID[rows[i].Link]
	}
	listeners := inRole(socketRole{task: "pooler"}, p.Listeners())
	for i := range listeners {
		listeners[i].Remote = listeners[i].Local
	}
	return append(listeners, rows...)
}

func socketColumns(s socket) []cell {
	addr, port := splitAddress(s.Remote)
	localAddr, localPort := splitAddress(s.Local)
	if addr == "unix" {
		// Only one end has a name, and PgBouncer shows its port for both.
		port = max(port, localPort)
		localAddr, localPort = addr, port
	}
	return []cell{
		text("type", s.kind),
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
		integer("id", ShownID(s.ID)),
	}
}

// bufferColumns has 0 for the positions in PgBouncer's buffer that ours lacks.
func bufferColumns(s socket) []cell {
	if s.State == stats.StateIdle && s.kind == "C" {
		s.State = stats.StateActive
	}
	s.State = stats.State(s.statePrefix) + s.State
	return append(socketColumns(s),
		integer("recv_pos", s.Unread),
		integer("pkt_pos", 0),
		integer("pkt_remain", 0),
		integer("send_pos", 0),
		integer("send_remain", 0),
		integer("pkt_avail", s.Unread),
		integer("send_avail", s.Unsent),
	)
}

// descriptorColumns leaves empty what only a process taking the sockets over would need, since
// most of it is secret.
func descriptorColumns(s socket) []cell {
	addr, port := splitAddress(s.Remote)
	return []cell{
		integer("fd", s.FD),
		text("task", s.task),
		optional("user", s.User),
		optional("database", s.Database),
		text("addr", addr),
		integer("port", port),
		bigint("cancel", 0),
		integer("link", s.linkFD),
		null("client_encoding", pgtype.TextOID),
		null("std_strings", pgtype.TextOID),
		null("datestyle", pgtype.TextOID),
		null("timezone", pgtype.TextOID),
		null("password", pgtype.TextOID),
		null("scram_client_key", pgtype.ByteaOID),
		null("scram_server_key", pgtype.ByteaOID),
	}
}

func pinColumns(p stats.Pin) []cell {
	addr, port := splitAddress(p.Remote)
	return []cell{
		integer("id", ShownID(p.ClientID)),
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
		port, _ = strconv.Atoi(strings.TrimPrefix(path.Ext(address.Name), ".")) // An unnamed socket has no port.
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
