package logging

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

func TestThePgBouncerFormatKeepsTheLinesThatToolsParse(t *testing.T) {
	var out strings.Builder
	log := newLogger(&out, "pgbouncer", Level(1))
	pool := log.With(zap.String("database", "shop"), zap.String("user", "ann"))
	client := pool.With(zap.Uint64("id", 26), zap.String("client", "[::1]:50"))
	server := pool.With(zap.Uint64("id", 3), zap.String("server", "10.0.0.1:5432"), zap.Uint32("pid", 77))
	reason := zap.String("reason", "too old")
	const c, s = "C-0x1a: shop/ann@[::1]:50 ", "S-0x3: shop/ann@10.0.0.1:5432 "
	stamp := regexp.MustCompile(fmt.Sprintf(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \S+ \[%d\] `, os.Getpid()))
	wrote := func(want string) {
		t.Helper()
		if line := out.String(); !stamp.MatchString(line) || stamp.ReplaceAllString(line, "") != want+"\n" {
			t.Errorf("logged %q, want a stamp and %q", line, want)
		}
		out.Reset()
	}

	client.Info("client connected", zap.String("tls", "TLSv1.3/X"), zap.Bool("replication", true))
	wrote("LOG " + c + "login attempt: db=shop user=ann tls=TLSv1.3/X replication=yes")
	client.Info("client connected")
	wrote("LOG " + c + "login attempt: db=shop user=ann tls=no replication=no")
	server.Info("server connected", zap.String("from", "10.0.0.2:9"))
	wrote("LOG " + s + "new connection to server (from 10.0.0.2:9)")
	server.Info("server disconnected", reason, zap.Duration("age", 2900*time.Millisecond))
	wrote("LOG " + s + "closing because: too old (age=2s)")
	log.Warn("login failed", zap.String("client", "unix"), reason)
	wrote("WARNING C-0x0: (nodb)/(nouser)@unix closing because: too old (age=0s)")
	client.Warn("pooler error", reason)
	wrote("WARNING " + c + "pooler error: too old")
	pool.Error("failed", zap.Error(errors.New("no room")), zap.Strings("names", []string{"a", "b"}))
	wrote(`ERROR failed: no room database=shop names="[a b]" user=ann`)
	log.Error("failed", zap.Error(&os.PathError{Op: "open", Path: "a.crt", Err: syscall.ENOENT}))
	wrote("ERROR failed: open a.crt: No such file or directory")
	log.Debug("100%s")
	wrote("DEBUG 100%s")
	log.Info("stats", Stats(stats.Averages{
		Transactions: 1, Queries: 2, ClientParses: 3, ServerParses: 4, Binds: 5, Logins: 6, Received: 7, Sent: 8,
		TransactionTime: 9000, QueryTime: 10000, WaitTime: 11000,
	})...)
	wrote("LOG stats: 1 xacts/s, 2 queries/s, 3 client parses/s, 4 server parses/s, 5 binds/s, 6 client logins/s, " +
		"in 7 B/s, out 8 B/s, xact 9 us, query 10 us, wait 11 us")
}
