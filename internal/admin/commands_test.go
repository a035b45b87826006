package admin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"pooler/internal/proto"
)

func TestCommandsRunHoweverTheyAreTyped(t *testing.T) {
	f := connect(t, &fakePooler{})
	for _, test := range []struct{ query, calls, tags string }{
		{"PAUSE", "pause()", "PAUSE"},
		{"pause timeout; pause timeout 5", "pause(timeout)pause(,5s)", "PAUSE PAUSE"},
		{`pause timeout TIMEOUT 1.5; pause "a b" Timeout '500ms'`, "pause(timeout,1.5s)pause(a b,500ms)", "PAUSE PAUSE"},
		{"pAuSe AppDB;", "pause(AppDB)", "PAUSE"},
		{"\uFEFF\r\n\tresume\r\nmy-db.1 ;;\r\n", "resume(my-db.1)", "RESUME"},
		{`reconnect "a ""b""; -- c"`, `reconnect(a "b"; -- c)`, "RECONNECT"},
		{`reconnect'it''s'`, `reconnect(it's)`, "RECONNECT"},
		{"/* a /* b; */ ' */ pause/**/voilà-- x; reload", "pause(voilà)", "PAUSE"},
		{"-- it's\nreload; show pools; resume", "reload()resume()", "RELOAD SHOW RESUME"},
		{"disable a=b; enable a=b", "disable(a=b)enable(a=b)", "DISABLE ENABLE"},
		{"kill; kill app; kill_client 12", "kill()kill(app)killClient(12)", "KILL KILL KILL_CLIENT"},
		{"wait_close; wait_close app; suspend", "waitClose()waitClose(app)suspend()", "WAIT_CLOSE WAIT_CLOSE SUSPEND"},
		{"set Pool_Mode=session", "set(pool_mode:session)", "SET pool_mode=session"},
		{"SET a TO 0.5; set b ='x=''y'';'", "set(a:0.5)set(b:x='y';)", "SET a=0.5 SET b=x='y';"},
		{"set auth_user= ''", "set(auth_user:)", "SET auth_user="},
		{"select version", "", "SHOW"},
		{"shutdown wait_for_servers", "shutdown(1)", "SHUTDOWN"},
		{"SHUTDOWN WAIT_FOR_CLIENTS", "shutdown(2)", "SHUTDOWN"},
	} {
		var tags []string
		for _, result := range f.succeeds(test.query) {
			tags = append(tags, result.CommandTag.String())
		}
		if got := strings.Join(tags, " "); got != test.tags {
			t.Errorf("%q: tags %q, want %q", test.query, got, test.tags)
		}
		f.wantCalls(test.calls)
	}
}

func TestAMistakeAnywhereRunsNothing(t *testing.T) {
	f := connect(t, &fakePooler{})
	for _, mistake := range []string{
		"select 2", "disable", "enable", `kill ""`, "kill_client", "kill_client -1", "kill_client 1 2", "suspend app",
		"set a", "set a =", "set a b c", "set a = b c", "set session pool_mode = session",
		"show", "show pool", "show pools now", "reload app", "pause a b", "shutdown soon",
		"pause app timeout", "pause app 5", "pause a b timeout 5", "pause app timeout 5 s", "pause app timeout = 5", `pause "" timeout 5`,
		"pause timeout 0", "pause timeout -1", "pause timeout ''", "pause timeout 1,5", "pause timeout NaN", "pause timeout 99999999999",
		`pause ""`, `pause ''`, `pause "app`, "pause /* app", "\xff", strings.Repeat("x", 100_000),
	} {
		if refusal := f.fails("reload; "+mistake, proto.ProtocolViolation); len(refusal.Message) > 300 {
			t.Errorf("the message is %d bytes long", len(refusal.Message))
		}
		f.wantCalls("")
	}
	if hint := f.fails("pause a b", proto.ProtocolViolation).Hint; hint != "Usage: PAUSE [database] [TIMEOUT seconds]." {
		t.Errorf("hint %q", hint)
	}
}

func TestStatsUsersMayOnlyLookInEitherProtocol(t *testing.T) {
	f := connect(t, &fakePooler{})
	examples := map[string]string{"database": " app", "user": " ann", "id": " 1", "name = value": " pool_mode = session"}
	for _, command := range slices.Concat(showCommands(allCounters), controlCommands()) {
		query := command.name + examples[command.takes.usage]
		open := command.verb() == "SHOW" && command.name != "SHOW FDS"
		for _, run := range []func() error{
			func() error { return f.conn.Exec(t.Context(), query).Close() },
			func() error { return f.conn.ExecParams(t.Context(), query, nil, nil, nil, nil).Read().Err },
		} {
			f.access.Store(int64(NoAccess))
			if run() == nil {
				t.Errorf("%s ran with no access", query)
			}
			f.access.Store(int64(StatsAccess))
			if err := run(); open && err != nil {
				t.Errorf("%s: %v", query, err)
			} else if !open && f.wantCode(err, proto.ProtocolViolation).Message != "admin access needed" {
				t.Errorf("%s: %v", query, err)
			}
		}
	}
	f.wantCalls("")
}

func TestWhatDriversSendUnaskedNeedsNoAdminAndChangesNothing(t *testing.T) {
	f := connect(t, &fakePooler{})
	f.access.Store(int64(StatsAccess))
	for _, query := range []string{
		"SET extra_float_digits = 3", "SET application_name = 'PostgreSQL JDBC Driver'", "set DateStyle to ISO, MDY",
		"SET TIME ZONE 'UTC'", "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED",
		"BEGIN READ ONLY", "ROLLBACK", "DISCARD ALL", "DEALLOCATE ALL", "SHOW TRANSACTION ISOLATION LEVEL",
	} {
		f.succeeds(query)
	}
	f.wantRow("show DateStyle", "datestyle='ISO'")
	var one int
	if err := errors.Join(f.driver.Ping(t.Context()), f.driver.QueryRow(t.Context(), "SELECT 1").Scan(&one)); err != nil || one != 1 {
		t.Errorf("got %d, %v", one, err)
	}
	f.wantCalls("")
}

func TestRollbackSaysThatItUndoesNothing(t *testing.T) {
	f := connect(t, &fakePooler{})
	f.succeeds("begin; show pools; rollback; begin; pause; commit; rollback; begin")
	if f.conn.TxStatus() != 'T' || len(f.notices) != 0 {
		t.Errorf("status %c, notices %v", f.conn.TxStatus(), f.notices)
	}
	f.succeeds("resume; rollback")
	if f.conn.TxStatus() != 'I' || len(f.notices) != 1 {
		t.Errorf("status %c, notices %v", f.conn.TxStatus(), f.notices)
	}
	f.wantCalls("pause()resume()")
}

func TestAReloadThatRevokesAccessStopsTheSameQuery(t *testing.T) {
	var f *fixture
	f = connect(t, &fakePooler{result: func(context.Context) error {
		f.access.Store(int64(StatsAccess))
		return nil
	}})
	f.fails("reload; pause", proto.ProtocolViolation)
	f.wantCalls("reload()")
}

func TestAFailedCommandStopsTheQueryAndKeepsTheConsole(t *testing.T) {
	unknown := proto.Fatalf(proto.InvalidCatalogName, "no such database").WithHint("See SHOW DATABASES.")
	for _, test := range []struct {
		command             string
		err                 error
		code, message, hint string
	}{
		{"reload", errors.New("a.toml:3: bad \x00\xff"), proto.ConfigFileError, "RELOAD failed, see logs for additional details: a.toml:3: bad \uFFFD\uFFFD", ""},
		{"resume", errors.New("not paused"), proto.ProtocolViolation, "not paused", ""},
		{"pause", unknown, proto.InvalidCatalogName, "no such database", unknown.Hint},
		{"reload", unknown, proto.InvalidCatalogName, "no such database", unknown.Hint},
	} {
		f := connect(t, &fakePooler{result: func(context.Context) error { return test.err }})
		if got := f.fails(test.command+"; reconnect", test.code); got.Message != test.message || got.Hint != test.hint {
			t.Errorf("%s: message %q, hint %q", test.command, got.Message, got.Hint)
		}
		f.wantCalls(test.command + "()")
		f.succeeds("show version")
	}
}

func TestAFailedSetGivesItsCause(t *testing.T) {
	f := connect(t, &fakePooler{result: func(context.Context) error { return errors.New("unknown setting") }})
	if got := f.fails("set work_mem = 1", proto.ProtocolViolation).Message; got != "SET failed: unknown setting" {
		t.Errorf("got %q", got)
	}
}

func TestHelpListsEveryCommandInANotice(t *testing.T) {
	f := connect(t, &fakePooler{})
	if result := f.succeeds("show help")[0]; result.CommandTag.String() != "SHOW" || result.FieldDescriptions != nil {
		t.Errorf("got %+v, want the tag alone", result)
	}
	if len(f.notices) != 1 {
		t.Fatalf("got %d notices", len(f.notices))
	}
	for _, command := range slices.Concat(showCommands(allCounters), controlCommands()) {
		if !strings.Contains(f.notices[0].Detail, "\n\t"+command.usage()+" ") {
			t.Errorf("%s is not listed", command.name)
		}
	}
}

func TestASetsWarningArrivesAsANotice(t *testing.T) {
	f := connect(t, &fakePooler{warning: "the old certificate stays"})
	f.succeeds("set client_tls_key_file = 'new.key'")
	if len(f.notices) != 1 || f.notices[0].Message != f.pooler.warning {
		t.Errorf("got %v", f.notices)
	}
}
