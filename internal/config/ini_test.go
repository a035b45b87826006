package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const fullINI = `; a comment
[databases]
app = host=a,::1 port=1,2 dbname = shop user=web password='it''s #1; "x" \' reserve_pool=2 pool_size=0
'my db' = connect_query='set a = 1; set b = 2' datestyle=ISO timezone=UTC load_balance_hosts=disable
pooler = user=u password_command='["vault", "read db"]' max_db_client_connections=3
* = host=/run/postgresql,@pg port=7

[users]
web = pool_mode=transaction transaction_timeout=2 max_user_client_connections=4
[peers]
2 = host=/tmp/two
3 = host=three port=6433 pool_size=1

[pgbouncer]
# another
auth_file = users.txt
logfile = log/pooler.log
unix_socket_mode = 0770
server_reset_query = RESET ALL; SELECT '#'
server_check_query =
track_extra_parameters = search_path, IntervalStyle
max_db_client_connections = 9
tcp_user_timeout = 1500
query_timeout = 0.25
default_pool_size = 6
pkt_buf = 8192
`

// iniWith moves to a new directory that has users.txt, and writes a file in a directory below it.
func iniWith(t *testing.T, text string) Source {
	t.Helper()
	t.Chdir(filepath.Dir(fileWith(t, "")))
	if err := os.Mkdir("etc", 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, "etc/pgbouncer.ini", text)
	return Source{File: "etc/pgbouncer.ini"}
}

func TestAnINIFileGivesItsDatabasesUsersAndPeers(t *testing.T) {
	c := mustLoad(t, iniWith(t, fullINI))
	app, spaced := c.Databases["app"], c.Databases["my db"]
	equal(t, app.Hosts, []Host{{"a", 1}, {"::1", 2}})
	equal(t, []any{app.DBName, app.Password, *app.ReservePoolSize, app.LoadBalanceHosts}, []any{"shop", `it's #1; "x" \`, 2, RoundRobin})
	equal(t, []any{spaced.Hosts, spaced.ConnectQuery, spaced.LoadBalanceHosts}, []any{[]Host{{"", 5432}}, "set a = 1; set b = 2", NoBalancing})
	equal(t, c.Databases["*"].Hosts, []Host{{"/run/postgresql", 7}, {"@pg", 7}})
	equal(t, c.Client("web"), Client{QueryTimeout: time.Second / 4, TransactionTimeout: 2 * time.Second, MaxConnections: 4})
	equal(t, []int{c.MaxClients(c.Databases["pooler"]), c.MaxClients(app), c.MaxClients(nil)}, []int{3, 9, 9})
	equal(t, c.Peers[2], &Peer{ID: 2, Host: "/tmp/two", Port: 6432, PoolSize: 6})
	equal(t, c.Peers[3].PoolSize, 1)
	equal(t, []any{c.ServerResetQuery, c.ServerCheckQuery, c.TCPUserTimeout}, []any{"RESET ALL; SELECT '#'", "", 1500 * time.Millisecond})
	equal(t, c.Passwords, map[string]string{"app": "one"}) // found in the working directory
	equal(t, len(c.Warnings()), 1)                         // about track_session_state
}

func TestADatabaseCalledPoolerTakesThatNameFromTheConsole(t *testing.T) {
	c := mustLoad(t, iniWith(t, fullINI))
	_, found := c.Database("pooler")
	equal(t, []bool{found, c.IsConsole("pooler"), c.IsConsole("pgbouncer")}, []bool{true, false, true})
}

func TestAnINIFileGetsPgBouncersDefaults(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[pgbouncer]"))
	equal(t, []any{c.PoolMode, c.AuthType, len(c.ListenAddr), c.MaxClientConn, c.TrackSessionState, c.LogFormat, c.QueryWaitNotify},
		[]any{SessionMode, AuthMD5, 0, 100, false, "pgbouncer", 5 * time.Second})
}

func TestAnINIFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	source := iniWith(t, fullINI)
	want := mustLoad(t, source)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(fullINI, "\n", "\r\n"),
		strings.ReplaceAll(fullINI, "\n", "\r"),
		strings.TrimSpace(fullINI),
		strings.NewReplacer("\n", " \t\n\n\t", " port", "\tport", "app = ", "app\t=\t").Replace(fullINI),
		strings.NewReplacer("host=", "HOST=", "auth_file", "Auth_File", "[users]", "[Users] ; a comment").Replace(fullINI),
	} {
		write(t, source.File, text)
		got := mustLoad(t, source)
		got.databasePlaces = want.databasePlaces // Blank lines move them.
		equal(t, got, want)
	}
}

func TestWhatPgBouncerPutsUpWithStartsWithAWarning(t *testing.T) {
	c := mustLoad(t, iniWith(t, `[databases]
a = host=old pool_size=1
a = host=db port=5433; password=s3cret max_db_connections=-1 min_pool_size=-2
hostless =
[pgbouncer]
auth_type = trust
auth_file = users.txt
[pgbouncer]
listen_addr = localhost
unix_socket_dir =
default_pool_size = 010
log_stats = 2
max_user_connections = -1
max_packet_size = 4294967295
server_lifetime = 1e3`))
	a := c.Databases["a"]
	equal(t, []any{a.Hosts, a.Password, a.PoolSize == nil, a.MinPoolSize == nil, a.MaxDBConnections}, []any{[]Host{{"db", 5433}}, "", true, true, 0})
	equal(t, []any{c.AuthType, len(c.Passwords), c.DefaultPoolSize, c.LogStats, c.MaxUserConnections, c.ServerLifetime},
		[]any{AuthMD5, 1, 8, true, 0, 1000 * time.Second})
	warnings := fmt.Errorf("%q", c.Warnings())
	for _, want := range []string{":3: the password of database", "defaults: auth_type\"", ":11: default_pool_size", "needs a host"} {
		failsWith(t, warnings, want)
	}
}

func TestAWrongINIFileGetsItsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                        ": there is no [pgbouncer] section",
		"pool_mode = session":                                     ":1: a setting comes before any section",
		"\n[pgbouncer":                                            ":2: the section's name has no closing ]",
		"[database]":                                              ":1: unknown section \"database\"; did you mean [databases]?",
		"[pooler]":                                                ":1: in an .ini file",
		"[\x00p\x00":                                              ":1: found a NUL",
		"[pgbouncer]\r\npool_mod = session":                       `:2: unknown setting "pool_mod" in [pgbouncer]; did you mean pool_mode?`,
		"[pgbouncer]\nlisten_port = 1 ; one":                      ":2: listen_port:",
		"[pgbouncer]\nauth_type = pam":                            ":2: auth_type: pam needs cgo",
		"[pgbouncer]\nauth_type = hba":                            ": auth_type hba needs auth_hba_file",
		"[pgbouncer]\ns3cret":                                     ":2: write name = value",
		"[pgbouncer]\n%include gone.ini":                          ":2: open gone.ini",
		"[databases]\npool_mode = session":                        ":2: pool_mode belongs in [pgbouncer]",
		"[databases]\na = password='s3cret":                       `:2: "a": item 1 has no closing quote`,
		"[databases]\na = password='a's3cret'":                    "goes on after its closing quote",
		"[databases]\na = password=my s3cret":                     "item 2 is not key=value",
		"[databases]\na = password=my s3cret=":                    "item 2 has no value",
		"[databases]\na = password=my s3cret=x":                   "a password with a space needs single quotes",
		"[databases]\na = postgres://u:s3cret@db":                 "item 1 is not key=value",
		"[databases]\na = postgres://u:s3cret@db?sslmode=require": "item 1 is not key=value",
		"[databases]\na = sslmode=require":                        `:2: unknown setting "sslmode" in [databases]`,
		"[databases]\npgbouncer = host=db":                        ":2: the database name",
		"[peers]\n0 = host=db":                                    ":2: a peer is named by its peer_id",
		"[peers]\n1 = port=1":                                     ":2: peer 1 needs a host",
	} {
		source := iniWith(t, text)
		_, err := Load(source)
		failsWith(t, err, source.File)
		failsWith(t, err, want)
	}
}

func TestAnIncludedFileStandsWhereItsLineIs(t *testing.T) {
	source := iniWith(t, "[pgbouncer]\nmin_pool_size = 1\n%include more.ini\nb = host=two")
	write(t, "more.ini", "min_pool_size = 2\n[databases]\na = host=one")
	c := mustLoad(t, source)
	equal(t, []any{c.MinPoolSize, c.Databases["a"].Host, c.Databases["b"].Host}, []any{2, "one", "two"})

	write(t, "more.ini", "\nnonsense")
	_, err := c.Reload()
	failsWith(t, err, "etc/pgbouncer.ini:3: more.ini:2: write name = value")
}

func TestIncludesThatWouldNeverEndAreRefused(t *testing.T) {
	source := iniWith(t, "[pgbouncer]\n%include 0.ini")
	chain := func(length, copies int) error {
		for i := range length {
			write(t, fmt.Sprintf("%d.ini", i), strings.Repeat(fmt.Sprintf("%%include %d.ini\n", i+1), copies))
		}
		write(t, fmt.Sprintf("%d.ini", length), "")
		_, err := Load(source)
		return err
	}
	equal(t, chain(9, 1), nil)
	failsWith(t, chain(10, 1), "more than 10 deep")
	failsWith(t, chain(9, 10), "10000 files")

	write(t, "0.ini", "%include ./etc/../etc/pgbouncer.ini")
	_, err := Load(source)
	failsWith(t, err, "includes itself")

	if err := os.Truncate("0.ini", maxFileSize+1); err != nil {
		t.Fatal(err)
	}
	_, err = Load(source)
	failsWith(t, err, "0.ini: the file is larger than 64 MiB")
}
