package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	showChannels    = "SELECT pg_listening_channels() ORDER BY 1"
	sharedListener  = "application_name = 'pooler listener'"
	dropTheListener = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND " + sharedListener
)

// nextNotification waits for the next notification.
func (c *client) nextNotification() pgproto3.NotificationResponse {
	c.t.Helper()
	got := c.until('A')
	return decode[pgproto3.NotificationResponse](got[len(got)-1])
}

// notificationsBefore reads through a notification on that channel, and counts those before it.
func (c *client) notificationsBefore(channel string) (before int) {
	c.t.Helper()
	for c.nextNotification().Channel != channel {
		before++
	}
	return before
}

func TestListenTakesEffectAtCommit(t *testing.T) {
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"LISTEN":              {"LISTEN x", "LISTEN x"},
		"in any spelling":     {"listen/**/X", `LISTEN "it's ""Y"" é"`},
		"in a DO block":       {"DO $$BEGIN LISTEN x; END$$"},
		"commit":              {"BEGIN", "LISTEN x", "COMMIT"},
		"rollback":            {"BEGIN", "LISTEN x", "ROLLBACK"},
		"failure":             {"BEGIN", "LISTEN x", divideByZero, "COMMIT"},
		"savepoint":           {"BEGIN", "LISTEN x", "SAVEPOINT s", "LISTEN y", "ROLLBACK TO s", "COMMIT"},
		"UNLISTEN":            {"LISTEN x", "LISTEN y", "UNLISTEN x"},
		"UNLISTEN all":        {"LISTEN x", "UNLISTEN *"},
		"UNLISTEN undone":     {"LISTEN x", "BEGIN", "UNLISTEN *", "ROLLBACK"},
		"the last one counts": {"LISTEN x", "BEGIN", "UNLISTEN x", "LISTEN x", "LISTEN y", "UNLISTEN y", "COMMIT"},
		"DISCARD ALL":         {"LISTEN x", "DISCARD ALL"},
	}, func(s *scriptRun, steps func(*client)) {
		a, b := s.client(), s.client()
		b.query("LISTEN y")
		steps(a)
		s.everywhere(showChannels, b, a)
		a.query("LISTEN last")
		b.query("LISTEN last")
		s.client().query(`NOTIFY x, 'one'; NOTIFY y, 'two'; NOTIFY "it's ""Y"" é", 'three'; NOTIFY last`)
		a.notificationsBefore("last")
		b.notificationsBefore("last")
	}))
}

func TestNotificationsArriveAsDirect(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"a client's own, before it is ready": func(s *scriptRun) {
			a := s.client()
			a.query("LISTEN x; NOTIFY x, 'with the LISTEN'", "NOTIFY x, 'simple'", "BEGIN", "NOTIFY x, 'at commit'", "COMMIT")
			a.batch(oneShot("SELECT pg_notify('x', $1)", "bound"))
		},
		"in the client's encoding": func(s *scriptRun) {
			a := s.client("client_encoding", "LATIN1")
			a.query("LISTEN \"caf\xe9\"")
			s.client().query("NOTIFY café, 'crème'")
			a.nextNotification()
		},
	})
}

func TestListenIsActiveOnceAcknowledged(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c, sender := p.connect(), p.db.admin.backendPID()
	for i := range 50 {
		channel := fmt.Sprint("channel_", i)
		c.exec("LISTEN " + channel)
		p.db.admin.exec("NOTIFY " + channel)
		got := c.nextNotification()
		equal(t, "channel and sender", fmt.Sprint(got.Channel, " ", got.PID), channel+" "+sender)
	}
}

func TestNotificationsArriveInOrderAndBetweenTransactions(t *testing.T) {
	t.Parallel()
	const count = 500
	p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
	busy, idle, sender := p.connect(), p.connect(), p.connect()
	var heard []string
	busy.observe = func(r reply) {
		if r.kind == 'A' {
			heard = append(heard, decode[pgproto3.NotificationResponse](r).Payload)
		}
	}
	busy.exec("LISTEN c0; LISTEN c1")
	idle.exec("LISTEN c0; LISTEN c1")
	busy.hold()
	for i := range count {
		sender.exec(fmt.Sprintf("NOTIFY c%d, '%d'", i%2, i))
	}
	for i := range count {
		equal(t, "the idle client's payload", idle.nextNotification().Payload, strconv.Itoa(i))
	}
	busy.exec("SELECT 1")
	equal(t, "notifications within the transaction", len(heard), 0)
	busy.exec("COMMIT")
	for len(heard) < count {
		busy.nextNotification()
	}
	for i, payload := range heard {
		equal(t, "the busy client's payload", payload, strconv.Itoa(i))
	}
}

func TestEachDatabaseHasOneListeningConnection(t *testing.T) {
	t.Parallel()
	elsewhere := newDatabase(t, sharedServer)
	p := startPooler(t, config{"databases.elsewhere": {"dbname": elsewhere.name}})
	a, b, stranger := p.connect(), p.as("other").connect(), p.in("elsewhere").connect()
	for _, c := range []*client{a, b, stranger} {
		c.exec("LISTEN x; LISTEN last")
	}
	equal(t, "listening connections", p.db.backends(sharedListener), 1)
	p.awaitPools("sv_active", 0)
	p.db.admin.exec("NOTIFY x; NOTIFY last")
	equal(t, "heard by one user", a.notificationsBefore("last"), 1)
	equal(t, "heard by another", b.notificationsBefore("last"), 1)
	elsewhere.admin.exec("NOTIFY last")
	equal(t, "heard in another database", stranger.notificationsBefore("last"), 0)
}

func TestAnOverflowingQueueDisconnectsOnlyItsClient(t *testing.T) {
	const limit = 256 << 10
	each(t, map[string]string{"in a transaction": "BEGIN", "not reading": "SELECT 1"}, func(t *testing.T, last string) {
		p := startPooler(t, config{"pooler": {"notification_queue_size": limit}})
		slow, reader := p.connect(), p.connect()
		slow.exec("LISTEN x")
		reader.exec("LISTEN x")
		slow.exec(last)
		// The kernel's buffers fill first, and their size is not ours to know.
		for sent := 0; !p.hasLogged("notification_queue_size"); sent++ {
			if sent > 64*megabyte/7000 {
				t.Fatal("the queue has no bound")
			}
			p.db.admin.exec("SELECT pg_notify('x', repeat('.', 7000))")
			reader.nextNotification()
		}
		slow.dies("54000", "notification_queue_size")
		p.db.admin.exec("NOTIFY x, 'still here'")
		equal(t, "the reader's payload", reader.nextNotification().Payload, "still here")
	})
}

func TestABrokenListeningConnectionDisconnectsOnlyListeners(t *testing.T) {
	each(t, map[string]func(*pooler){
		"by the server": func(p *pooler) { p.db.admin.exec(dropTheListener) },
		"by RECONNECT":  func(p *pooler) { p.console().exec("RECONNECT") },
	}, func(t *testing.T, breakIt func(*pooler)) {
		p := startPooler(t, nil)
		idle, busy, former := p.connect(), p.connect(), p.connect()
		for _, c := range []*client{idle, busy, former} {
			c.exec("LISTEN x")
		}
		former.exec("UNLISTEN x")
		busy.hold()
		breakIt(p)
		idle.dies("57P01", "LISTEN")
		busy.dies("57P01", "LISTEN")
		former.exec("LISTEN x")
		p.db.admin.exec("NOTIFY x, 'again'")
		equal(t, "payload", former.nextNotification().Payload, "again")
	})
}
