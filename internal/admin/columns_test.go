package admin

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"pooler/internal/observe/stats"
)

// wantRow compares a result's only row with "name=value" pairs. Quotes mark text, a trailing n
// marks numeric and L int8, and a bare number is int4.
func (f *fixture) wantRow(query, want string) {
	f.Helper()
	result := f.succeeds(query)[0]
	if len(result.Rows) != 1 || result.CommandTag.String() != "SHOW" {
		f.Fatalf("%s: %d rows, tag %s", query, len(result.Rows), result.CommandTag)
	}
	formats := map[uint32]string{25: "%s='%s'", 23: "%s=%s", 20: "%s=%sL", 1700: "%s=%sn"}
	var got []string
	for i, field := range result.FieldDescriptions {
		if value := result.Rows[0][i]; value == nil {
			got = append(got, field.Name+"=NULL")
		} else {
			got = append(got, fmt.Sprintf(formats[field.DataTypeOID], field.Name, value))
		}
	}
	if got, want := strings.Join(got, " "), strings.Join(strings.Fields(want), " "); got != want {
		f.Errorf("%s:\n got %s\nwant %s", query, got, want)
	}
}

func TestPoolsHavePgBouncersColumns(t *testing.T) {
	connect(t, &fakePooler{pools: []stats.Pool{{
		Database: "app", User: "ann", Mode: "session",
		ClientsActive: 1, ClientsWaiting: 2, CancelsActive: 3, CancelsWaiting: 4,
		ServersActive: 5, ServersActiveCancel: 6, ServersBeingCanceled: 7,
		ServersIdle: 8, ServersUsed: 9, ServersTested: 10, ServersLogin: 11, MaxWait: 12013 * time.Millisecond,
	}}}).wantRow("show pools", `database='app' user='ann' cl_active=1 cl_waiting=2 cl_active_cancel_req=3
		cl_waiting_cancel_req=4 sv_active=5 sv_active_cancel=6 sv_being_canceled=7 sv_idle=8 sv_used=9 sv_tested=10
		sv_login=11 maxwait=12 maxwait_us=13000 pool_mode='session' load_balance_hosts=NULL`)
}

func TestClientsAndServersHavePgBouncersColumns(t *testing.T) {
	connected := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	f := connect(t, &fakePooler{
		clients: []stats.Socket{{
			ID: 16, Link: 17, Database: "app", User: "ann", ApplicationName: "caf\xe9", State: stats.StateActive,
			Remote: &net.TCPAddr{IP: net.IPv6loopback, Port: 5000}, Local: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 6432},
			ConnectTime: connected, RequestTime: connected.Add(time.Hour), Wait: 2500 * time.Millisecond, PreparedStatements: 3,
		}},
		servers: []stats.Socket{{
			ID: 1<<31 + 1, State: stats.StateTested, Remote: &net.UnixAddr{Name: "/tmp/.s.PGSQL.5432"},
			ConnectTime: connected, CloseNeeded: true, RemotePID: 99, TLS: "TLSv1.3", Replication: "logical",
		}},
	})
	f.wantRow("show clients", `type='C' user='ann' database='app' replication='none' state='active' addr='::1' port=5000
		local_addr='127.0.0.1' local_port=6432 connect_time='2026-01-02 03:04:05 UTC' request_time='2026-01-02 04:04:05 UTC'
		wait=2 wait_us=500000 close_needed=0 ptr='0x10' link='0x11' remote_pid=0 tls='' application_name='caf�'
		prepared_statements=3 id=16`)
	f.wantRow("show servers", `type='S' user='(nouser)' database='(nodb)' replication='logical' state='tested' addr='unix' port=5432
		local_addr='unix' local_port=5432 connect_time='2026-01-02 03:04:05 UTC' request_time='2026-01-02 03:04:05 UTC'
		wait=0 wait_us=0 close_needed=1 ptr='0x80000001' link='' remote_pid=99 tls='TLSv1.3' application_name=''
		prepared_statements=0 id=1`)
}

func TestPinsShowWhoHoldsAServerAndWhy(t *testing.T) {
	connect(t, &fakePooler{pins: []stats.Pin{{
		ClientID: 1<<31 + 16, Database: "app", User: "ann", ApplicationName: "psql", ServerPID: 99,
		Remote: &net.TCPAddr{IP: net.IPv6loopback, Port: 5000},
		Reason: "advisory lock", Age: 2500 * time.Millisecond, Statement: "SELECT caf\xe9",
	}}}).wantRow("show pins", `id=16 database='app' user='ann' application_name='psql' addr='::1' port=5000 server_pid=99
		reason='advisory lock' age=2 age_us=500000 statement='SELECT caf�'`)
}

func TestStatsHavePgBouncersColumnsInMicroseconds(t *testing.T) {
	totals := stats.Totals{
		Assignments: 1, Transactions: 2, Queries: 3, Received: 4, Sent: 5, TransactionTime: 6000, QueryTime: 7000,
		WaitTime: 8999, ClientParses: 9, ServerParses: 10, Binds: 11, Logins: 12,
	}
	connect(t, &fakePooler{
		traffic: []stats.Traffic{{Database: "app", Totals: totals, Averages: stats.Averages{Received: 13, QueryTime: 14000}}},
	}).wantRow("show stats", `database='app' total_server_assignment_count=1n total_xact_count=2n total_query_count=3n
		total_received=4n total_sent=5n total_xact_time=6n total_query_time=7n total_wait_time=8n total_client_parse_count=9n
		total_server_parse_count=10n total_bind_count=11n total_client_login_count=12n avg_server_assignment_count=0n
		avg_xact_count=0n avg_query_count=0n avg_recv=13n avg_sent=0n avg_xact_time=0n avg_query_time=14n avg_wait_time=0n
		avg_client_parse_count=0n avg_server_parse_count=0n avg_bind_count=0n avg_client_login_count=0n`)
}

func TestDatabasesHavePgBouncersColumns(t *testing.T) {
	connect(t, &fakePooler{databases: []stats.Database{{
		Name: "app", Port: 5432, ServerDatabase: "real", PoolSize: 1, MinPoolSize: 2, ReservePoolSize: 3,
		ServerLifetime: time.Hour, MaxConnections: 4, Connections: 5, MaxClientConnections: 6, ClientConnections: 7, Paused: true,
	}}}).wantRow("show databases", `name='app' host=NULL port=5432 database='real' force_user=NULL pool_size=1 min_pool_size=2
		reserve_pool_size=3 server_lifetime=3600 pool_mode=NULL load_balance_hosts=NULL max_connections=4 current_connections=5
		max_client_connections=6 current_client_connections=7 paused=1 disabled=0`)
}

func TestConfigTellsEmptyFromUnset(t *testing.T) {
	for want, setting := range map[string]stats.Setting{
		`key='a' value='' default='' changeable='no'`:      {Name: "a"},
		`key='b' value=NULL default=NULL changeable='yes'`: {Name: "b", Optional: true, Changeable: true},
		`key='c' value='x' default=NULL changeable='no'`:   {Name: "c", Optional: true, Value: "x"},
	} {
		connect(t, &fakePooler{settings: []stats.Setting{setting}}).wantRow("show config", want)
	}
}

func TestVersionStartsAsPgBouncersDoes(t *testing.T) {
	connect(t, &fakePooler{}).wantRow("show version", "version='"+Version()+"'")
	if !regexp.MustCompile(`^PgBouncer 1\.25\.\d+ .*pooler`).MatchString(Version()) {
		t.Errorf("got %s", Version())
	}
}

func TestALongResultArrivesWholeAndInOrder(t *testing.T) {
	pooler := &fakePooler{}
	for i := range 2*rowsPerFlush + 1 {
		pooler.pools = append(pooler.pools, stats.Pool{Database: fmt.Sprint(i)})
	}
	rows := connect(t, pooler).succeeds("show pools")[0].Rows
	if len(rows) != len(pooler.pools) {
		t.Fatalf("got %d rows", len(rows))
	}
	for i, row := range rows {
		if string(row[0]) != pooler.pools[i].Database {
			t.Fatalf("row %d is %s", i, row[0])
		}
	}
}

// wantColumns compares some columns of a result, with "|" between values and a space between rows.
func (f *fixture) wantColumns(query string, columns []int, want string) {
	f.Helper()
	var got []string
	for _, row := range f.succeeds(query)[0].Rows {
		var values []string
		for _, column := range columns {
			values = append(values, string(row[column]))
		}
		got = append(got, strings.Join(values, "|"))
	}
	if got, want := strings.Join(got, " "), strings.Join(strings.Fields(want), " "); got != want {
		f.Errorf("%s:\n got %s\nwant %s", query, got, want)
	}
}

func TestEachViewOfTheStatsHasPgBouncersNames(t *testing.T) {
	start := time.Unix(0, 0)
	window := stats.NewWindow(start)
	app := window.Traffic("app", start.Add(2*time.Second), stats.Totals{
		Assignments: 2, Transactions: 4, Queries: 6, Received: 8, Sent: 10, TransactionTime: 12000, QueryTime: 24000,
		WaitTime: 16000, ClientParses: 18, ServerParses: 20, Binds: 22, Logins: 24,
	})
	f := connect(t, &fakePooler{traffic: []stats.Traffic{app}})
	f.wantRow("show stats_totals", `database='app' server_assignment_count=2n xact_count=4n query_count=6n bytes_received=8n
		bytes_sent=10n xact_time=12n query_time=24n wait_time=16n client_parse_count=18n server_parse_count=20n bind_count=22n
		client_login_count=24n`)
	f.wantRow("show stats_averages", `database='app' server_assignment_count=1n xact_count=2n query_count=3n bytes_received=4n
		bytes_sent=5n xact_time=3n query_time=4n wait_time=8n avg_client_parse_count=9n avg_server_parse_count=10n
		avg_bind_count=11n avg_client_login_count=12n`)
	connect(t, &fakePooler{traffic: []stats.Traffic{app, app}}).wantColumns("show totals", []int{0, 1}, `
		total_server_assignment_count|4 total_xact_count|8 total_query_count|12 total_client_bytes|16 total_server_bytes|20
		total_xact_time|24 total_query_time|48 total_wait_time|32 total_ps_client_parse_count|36 total_ps_server_parse_count|40
		total_ps_bind_count|44 total_client_login_count|48 avg_server_assignment_count|2 avg_xact_count|4 avg_query_count|6
		avg_client_bytes|8 avg_server_bytes|10 avg_xact_time|3 avg_query_time|4 avg_wait_time|8 avg_ps_client_parse_count|18
		avg_ps_server_parse_count|20 avg_ps_bind_count|22 avg_client_login_count|24`)
}

func TestUsersPeersAndDNSHavePgBouncersColumns(t *testing.T) {
	f := connect(t, &fakePooler{
		users: []stats.User{{
			Name: "ann", PoolSize: new(123456789), MaxConnections: 1, Connections: 2, MaxClientConnections: 1 << 40, ClientConnections: 4,
		}},
		peers: []stats.Peer{{
			ID: 1, Host: "/tmp", Port: 2, PoolSize: 3, CancelsActive: 4, CancelsWaiting: 5, ServersActiveCancel: 6, ServersLogin: 7,
		}},
		hosts: []stats.DNSHost{{Name: "db", TTL: -time.Minute, Addrs: []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}}},
		zones: []stats.DNSZone{{Name: "example", Serial: 4000000000, Hosts: 2}},
	})
	f.wantRow("show users", `name='ann' pool_size='123456789' reserve_pool_size='' pool_mode=NULL max_user_connections=1
		current_connections=2 max_user_client_connections=2147483647 current_client_connections=4`)
	f.wantRow("show peers", `peer_id=1 host='/tmp' port=2 pool_size=3`)
	f.wantRow("show peer_pools", `peer_id=1 cl_active_cancel_req=4 cl_waiting_cancel_req=5 sv_active_cancel=6 sv_login=7`)
	f.wantRow("show dns_hosts", `hostname='db' ttl=0L addrs='127.0.0.1:0,[::1]:0'`)
	f.wantRow("show dns_zones", `zonename='example' serial=4000000000L count=2`)
}

func TestListsAndStateHavePgBouncersRows(t *testing.T) {
	f := connect(t, &fakePooler{state: stats.Paused, lists: stats.Lists{
		Databases: 1, Users: 2, Peers: 3, Pools: 4, PeerPools: 5, Clients: 6, LoginClients: 7, Servers: 8,
		DNSNames: 9, DNSZones: 10,
	}})
	f.wantColumns("show state", []int{0, 1}, "active|no paused|yes suspended|no")
	f.wantColumns("show lists", []int{0, 1}, `databases|1 users|2 peers|3 pools|4 peer_pools|5 free_clients|0 used_clients|6
		login_clients|7 free_servers|0 used_servers|8 dns_names|9 dns_zones|10 dns_queries|0 dns_pending|0`)
}

func TestEachViewOfTheSocketsListsItsOwn(t *testing.T) {
	f := connect(t, &fakePooler{
		listeners: []stats.Socket{{FD: 3, Local: &net.TCPAddr{IP: net.IPv6loopback, Port: 6432}}},
		clients: []stats.Socket{
			{ID: 1, FD: 11, State: stats.StateIdle},
			{ID: 2, FD: 12, State: stats.StateActive, Link: 4, Unsent: 7},
		},
		servers: []stats.Socket{
			{ID: 4, FD: 14, State: stats.StateActive, Link: 2, Unread: 9},
			{ID: 5, FD: 15, State: stats.StateIdle},
		},
	})
	const state, id, unread, unsent = 4, 20, 26, 27
	f.wantColumns("show clients", []int{id, state}, "1|idle 2|active")
	f.wantColumns("show sockets", []int{id, state}, "1|cl_active 2|cl_active 4|sv_active 5|sv_idle")
	f.wantColumns("show active_sockets", []int{id, unread, unsent}, "2|0|7 4|9|0")
	const fd, task, port, link = 0, 1, 5, 7
	f.wantColumns("show fds", []int{fd, task, port, link},
		"3|pooler|6432|0 11|client|0|0 12|client|0|14 14|server|0|12 15|server|0|0")
}

func TestMemoryAddsUp(t *testing.T) {
	areas := connect(t, &fakePooler{}).values("show mem")
	if len(areas) == 0 {
		t.Fatal("no rows")
	}
	for _, row := range areas {
		if size, used, free := row[1].(int32), row[2].(int32), row[3].(int32); used == 0 || row[4] != size*(used+free) {
			t.Errorf("got %v", row)
		}
	}
}

func TestBudgetShowsTheSumAndEachPool(t *testing.T) {
	connect(t, &fakePooler{budgets: []stats.Budget{{
		Server: "db:5432", Mode: "auto", Measured: time.Now(), Ceiling: 20, Reserved: 3, Headroom: 2, Others: 1,
		Allowed: 14, Ours: 9, Helpers: 1, Free: 5,
		Pools: []stats.BudgetPool{{Database: "app", User: "ann", Connections: 8}},
	}}}).wantRow("show budget", `server='db:5432' mode='auto' ceiling=20 reserved=3 headroom=2 others=1 fleet_members=NULL
		fleet_leased=NULL budget=14 ours=9 free=5 helpers=1 pools='app/ann=8'`)
}
