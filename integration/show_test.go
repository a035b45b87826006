package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// startForShow gives most SHOW commands something to list. It returns a client that holds a backend.
func startForShow(t *testing.T) (*pooler, *client) {
	t.Helper()
	t.Parallel()
	p := startPooler(t, config{
		"pooler":        {"peer_id": 1},
		"peers.2":       {"host": loopback, "port": freePort(t), "pool_size": 3},
		"databases.app": {"host": "localhost"},
		"users.app":     {"pool_size": 4, "pool_mode": "transaction", "max_user_client_connections": 9},
	})
	c := p.connect()
	c.hold()
	return p, c
}

func TestEveryShowGivesPgxTheSameColumnsAsTheSimpleProtocol(t *testing.T) {
	p, _ := startForShow(t)
	conn, err := pgx.Connect(t.Context(), p.as("postgres").in("pgbouncer").url(""))
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.Ping(t.Context()))
	const mayBeEmpty = "ACTIVE_SOCKETS DNS_ZONES PINS STATEFUL"
	for what := range strings.FieldsSeq(mayBeEmpty + ` POOLS CLIENTS SERVERS SOCKETS FDS STATS STATS_TOTALS STATS_AVERAGES TOTALS
		DATABASES USERS PEERS PEER_POOLS DNS_HOSTS LISTS MEM STATE CONFIG VERSION`) {
		simple := p.console().exec("SHOW " + what).rows()
		result, err := conn.Query(t.Context(), "SHOW "+what)
		must(t, err)
		rows, err := pgx.CollectRows(result, pgx.RowToMap)
		must(t, err)
		if len(rows) == 0 && strings.Contains(mayBeEmpty, what) {
			continue
		}
		equal(t, "rows of "+what, len(rows), max(len(simple), 1))
		equal(t, "columns of "+what, len(rows[0]), len(simple[0]))
	}
}

func TestShowListsUsersPeersNamesAndSockets(t *testing.T) {
	p, c := startForShow(t)
	user := p.showOne("USERS", "name", "app")
	equal(t, "pool_size", strings.TrimSpace(user["pool_size"]), "4")
	hasValues(t, user, row{
		"pool_mode": "transaction", "current_connections": "1", "max_user_client_connections": "9", "current_client_connections": "1",
	})
	hasValues(t, p.showOne("PEERS", "peer_id", "2"), row{"host": loopback, "pool_size": "3"})
	hasValues(t, p.showOne("PEER_POOLS", "peer_id", "2"), row{"cl_active_cancel_req": "0"})
	contains(t, p.showOne("DNS_HOSTS", "hostname", "localhost")["addrs"], loopback)
	for list, want := range map[string]int{"databases": 2, "pools": 2, "peers": 1, "used_clients": 2, "used_servers": 1, "dns_names": 1} {
		eventually(t, list, strconv.Itoa(want), func() string { return p.showOne("LISTS", "list", list)["items"] })
	}
	equal(t, "linked sockets", p.showOne("SOCKETS", "state", "sv_active")["link"], p.showOne("CLIENTS", "database", "app")["ptr"])
	equal(t, "the listener's port", p.showOne("FDS", "task", "pooler")["port"], strconv.Itoa(p.port))
	server := p.showOne("FDS", "task", "server")
	hasValues(t, p.showOne("FDS", "fd", server["link"]), row{"task": "client", "link": server["fd"], "cancel": "0"})

	c.exec("COMMIT")
	hasValues(t, p.showOne("STATS_TOTALS", "database", "app"), row{"xact_count": "1", "query_count": "2"})
}

func TestAnINISavedOnWindowsStartsReloadsAndConverts(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	save := func(name string, lines ...string) { p.write(name, "\ufeff"+strings.Join(lines, "\r\n")) }
	entry := fmt.Sprintf("host=%s port=%d dbname=%s", p.db.server.Host, p.db.server.Port, p.db.name)
	save(authFile, `"app" ""`, `"postgres" ""`)
	save("databases.ini", "app = "+entry+" pool_size=3 connect_query='SET app.note = ''it works'''")
	save(iniFile, "[databases]", "%include databases.ini", "", "[users]", "app = max_user_connections=5", "; comment", "[pgbouncer]",
		"Listen_Addr\t=\t"+loopback, "listen_port = "+strconv.Itoa(p.port), "unix_socket_dir =", "auth_type = trust",
		"auth_file = "+p.path(authFile), "admin_users = postgres", "pkt_buf = 8192", "server_lifetime = 90")
	converted, _ := p.finish(0, "convert", iniFile)
	p.write(configFile, converted)

	shown := func(file string) (lines []string) {
		p.run(file)
		p.admin = nil
		for _, r := range p.console().exec("SHOW CONFIG; SHOW DATABASES; SHOW USERS").rows() {
			delete(r, "default")
			if r["key"] != "conffile" {
				lines = append(lines, fmt.Sprint(r))
			}
		}
		equal(t, "the included connect_query", p.connect().value("SHOW app.note"), "it works")
		return lines
	}
	fromTOML := shown(configFile)
	p.console().send(query("SHUTDOWN"))
	p.awaitExit()
	equal(t, "the difference", firstDifference(shown(iniFile), fromTOML), "")
	for key, want := range map[string]string{"pool_mode": "session", "track_session_state": "0", "pkt_buf": "8192", "server_lifetime": "90"} {
		equal(t, key, p.showOne("CONFIG", "key", key)["value"], want)
	}

	save("databases.ini", "added = "+entry)
	p.console().exec("RELOAD")
	save("databases.ini", "app = "+entry, "broken = pool_size=many")
	contains(t, p.console().query("RELOAD").failure().Message, "databases.ini:2", "pool_size")
	p.in("added").connect().exec("SELECT 1")
	p.beginLogin().dies("3D000", "no such database")
}
