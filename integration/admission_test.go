package integration

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestMaxDBClientConnectionsCountsEachDatabaseApart(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{
		"pooler": {"max_db_client_connections": 1, "stats_users": "other"}, "databases.twin": {"max_db_client_connections": 2},
	})
	first := p.connect()
	p.as("other").beginLogin().dies("53300", "max_db_client_connections")
	p.in("twin").connect()
	p.in("twin").connect()
	p.in("twin").beginLogin().dies("53300", "max_db_client_connections")

	p.console()
	p.as("other").in("pgbouncer").beginLogin().dies("53300", "max_db_client_connections")
	p.operator().exec("SHOW POOLS")

	first.vanish()
	p.awaitPools("cl_active", 2)
	p.connect().exec("SELECT 1")
}

func TestMaxUserClientConnectionsCountsAcrossDatabases(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{
		"pooler": {"max_user_client_connections": 1}, "users.other": {"max_user_client_connections": 2}, "databases.twin": {"user": "other"},
	})
	first := p.connect()
	p.in("twin").beginLogin().dies("53300", "max_user_client_connections")
	p.as("other").connect()
	p.as("other").in("twin").connect()
	p.as("other").beginLogin().dies("53300", "max_user_client_connections")
	first.vanish()
	p.awaitPools("cl_active", 2)
	p.in("twin").connect().exec("SELECT 1")
}

func TestLoginNotifyMessageGreetsEveryClient(t *testing.T) {
	t.Parallel()
	const text = "100% 'staging'"
	p := startPooler(t, config{"pooler": {"login_notify_message": text}})
	for range 2 { // the second login needs no backend
		notices := p.beginLogin().succeeds().ofKind('N')
		equal(t, "notices", len(notices), 1)
		equal(t, "message", decode[pgproto3.NoticeResponse](notices[0]).Message, text)
	}
}

func TestDisablePQExecAllowsOnlyTheExtendedProtocol(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"disable_pqexec": true}})
	c := p.with("application_name", "replayed").connect()
	equal(t, "an extended query", c.batch(oneShot("SHOW application_name")).value(), "replayed")
	c.send(query(countedRun))
	c.dies("08P01", "PQexec disallowed")
	p.db.assertNothingRan()
}

func TestIgnoredStartupParametersNeverReachTheServer(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"ignore_startup_parameters": "Nonsense, work_mem, timezone"}})
	const settings = "SELECT concat_ws(' ', current_setting('work_mem'), current_setting('lock_timeout'), current_setting('timezone'))"
	g := p.with("nonsense", "1").with("options", "-c work_mem=7MB -c lock_timeout=3s -c timezone=Asia/Tokyo")
	equal(t, "settings", g.connect().value(settings), "4MB 3s Asia/Tokyo")
	p.console().exec("SET ignore_startup_parameters = 'options,nonsense'")
	equal(t, "settings without options", g.with("work_mem", "9MB").connect().value(settings), "9MB 0 Asia/Tokyo")
}

func TestApplicationNameAddHostNamesTheClientsAddress(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"application_name_add_host": true}})
	for name, g := range map[string]target{"app": p.target, "shop": p.with("application_name", "shop")} {
		c := g.connect()
		want := name + " - " + c.conn.LocalAddr().String()
		equal(t, "the name reported", c.reported["application_name"], want)
		equal(t, "the name on the server", c.value("SHOW application_name"), want)
		c.exec("SET application_name = own")
		equal(t, "a name set later", c.value("SHOW application_name"), "own")
	}
}

func TestADatabasesEncodingDateStyleAndTimeZoneAreItsClientsDefaults(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"client_encoding": "LATIN1", "datestyle": "German", "timezone": "Asia/Tokyo", "pool_size": 1}})
	const epoch = "SELECT to_timestamp(0) || chr(233)"
	plain, own := p.connect(), p.with("timezone", "UTC").with("client_encoding", "UTF8").connect()
	hasValues(t, plain.reported, row{"client_encoding": "LATIN1", "DateStyle": "German, DMY", "TimeZone": "Asia/Tokyo"})
	equal(t, "with startup parameters", own.value(epoch), "01.01.1970 00:00:00 UTCé")
	equal(t, "without", plain.value(epoch), "01.01.1970 09:00:00 JST\xe9")
	p.reload(config{"databases.app": {"timezone": "Asia/Seoul"}})
	equal(t, "after a reload", p.connect().value("SHOW timezone"), "Asia/Seoul")
}
