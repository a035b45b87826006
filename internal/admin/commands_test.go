package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pooler/internal/proto"
)

func TestCommandsRunHoweverTheyAreTyped(t *testing.T) {
	f := connect(t, &fakePooler{})
	for _, test := range []struct{ query, calls, tags string }{
		{"PAUSE", "pause()", "PAUSE"},
		{"pAuSe AppDB;", "pause(AppDB)", "PAUSE"},
		{"\uFEFF\r\n\tresume\r\nmy-db.1 ;;\r\n", "resume(my-db.1)", "RESUME"},
		{`reconnect "a ""b""; -- c"`, `reconnect(a "b"; -- c)`, "RECONNECT"},
		{`reconnect'it''s'`, `reconnect(it's)`, "RECONNECT"},
		{"/* a /* b; */ ' */ pause/**/voilà-- x; reload", "pause(voilà)", "PAUSE"},
		{"-- it's\nreload; show pools; resume", "reload()resume()", "RELOAD SHOW RESUME"},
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
		"select 1", "show", "show pool", "show pools now", "reload app", "pause a b", "shutdown soon",
		`pause ""`, `pause ''`, `pause "app`, "pause /* app", "\xff", strings.Repeat("x", 100_000),
	} {
		if refusal := f.fails("reload; "+mistake, proto.SyntaxError); len(refusal.Message) > 300 {
			t.Errorf("the message is %d bytes long", len(refusal.Message))
		}
		f.wantCalls("")
	}
	if hint := f.fails("pause a b", proto.SyntaxError).Hint; hint != "Usage: PAUSE [database]." {
		t.Errorf("hint %q", hint)
	}
}

func TestStatsUsersMayOnlyShow(t *testing.T) {
	f := connect(t, &fakePooler{})
	for _, command := range commands() {
		f.access.Store(int64(NoAccess))
		f.fails(command.name, proto.InsufficientPrivilege)
		f.access.Store(int64(StatsAccess))
		if strings.HasPrefix(command.name, "SHOW ") {
			f.succeeds(command.name)
		} else {
			f.fails(command.name, proto.InsufficientPrivilege)
		}
	}
	f.wantCalls("")
}

func TestAReloadThatRevokesAccessStopsTheSameQuery(t *testing.T) {
	var f *fixture
	f = connect(t, &fakePooler{result: func(context.Context) error {
		f.access.Store(int64(StatsAccess))
		return nil
	}})
	f.fails("reload; pause", proto.InsufficientPrivilege)
	f.wantCalls("reload()")
}

func TestAFailedCommandStopsTheQueryAndKeepsTheConsole(t *testing.T) {
	unknown := proto.Fatalf(proto.InvalidCatalogName, "no such database").WithHint("See SHOW DATABASES.")
	for _, test := range []struct {
		command             string
		err                 error
		code, message, hint string
	}{
		{"reload", errors.New("a.toml:3: bad \x00\xff"), proto.ConfigFileError, "RELOAD failed: a.toml:3: bad \uFFFD\uFFFD", ""},
		{"resume", errors.New("not paused"), proto.NotInPrerequisiteState, "not paused", ""},
		{"pause", fmt.Errorf("app: %w", unknown), proto.InvalidCatalogName, "app: no such database", unknown.Hint},
	} {
		f := connect(t, &fakePooler{result: func(context.Context) error { return test.err }})
		if got := f.fails(test.command+"; reconnect", test.code); got.Message != test.message || got.Hint != test.hint {
			t.Errorf("%s: message %q, hint %q", test.command, got.Message, got.Hint)
		}
		f.wantCalls(test.command + "()")
		f.succeeds("show version")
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
	for _, command := range commands() {
		if !strings.Contains(f.notices[0].Detail, "\n\t"+command.usage()+" ") {
			t.Errorf("%s is not listed", command.name)
		}
	}
}
