package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestJSONLogsGiveEachDisconnectItsOwnReason(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"log_format": "json"}})
	polite, abrupt := p.connect(), p.connect()
	polite.send(terminate())
	abrupt.vanish()
	p.in("two\nlines").beginLogin().untilClosed()

	reason := func(c *client) (found string) {
		eventually(t, "a line with the client's address and a reason", true, func() bool {
			for line := range strings.Lines(p.log()) {
				var entry struct{ Time, Level, Msg, Reason string }
				if !strings.HasSuffix(line, "\n") {
					break // still being written
				}
				if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
					t.Fatalf("not a log entry (%v): %s", err, line)
				}
				if entry.Reason != "" && strings.Contains(line, c.conn.LocalAddr().String()) {
					found = entry.Reason
				}
			}
			return found != ""
		})
		return found
	}
	if reason(polite) == reason(abrupt) {
		t.Errorf("Terminate and a lost connection are both logged as %q", reason(polite))
	}
}

func TestNoPasswordReachesTheLogOrTheConsole(t *testing.T) {
	t.Parallel()
	const clientPassword, guessed, outdated = "client-s3cret", "guessed-s3cret", "outdated-s3cret"
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("app", clientPassword)+userLine("postgres", ""))
	cfg := config{
		"pooler":          {"auth_type": "scram-sha-256", "verbose": 1},
		"databases.app":   {"user": "scram_user", "password": scramPassword},
		"databases.stale": {"user": "md5_user", "password": outdated},
	}
	p.start(cfg)
	equal(t, "a good login", login(p.target, clientPassword), "scram_user")
	equal(t, "a bad login", login(p.target, guessed), "28P01")
	equal(t, "a bad server login", login(p.in("stale"), clientPassword), "28P01")
	p.awaitLog("password authentication failed")

	cfg["pooler"]["auth_type"] = "trust"
	p.configure(cfg)
	must(t, p.cmd.Process.Signal(syscall.SIGHUP))
	eventually(t, "the console asks for no password", "\x00\x00\x00\x00", func() string {
		return string(p.as("postgres").in("pgbouncer").beginLogin().until('R')[0].body)
	})
	shown := p.console().query("SHOW CONFIG", "SHOW DATABASES", "SHOW CLIENTS", "SHOW SERVERS").rows()
	if all := p.log() + fmt.Sprint(shown); strings.Contains(all, "s3cret") {
		t.Errorf("a password is in:\n%s", all)
	}
}
