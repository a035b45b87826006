package classify

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

func FuzzAControlFitsPostgreSQLsGrammarAndKeepsItsModes(f *testing.F) {
	const mode = `(isolation\s+level\s+(serializable|repeatable\s+read|read\s+(un)?committed)|read\s+(only|write)|(not\s+)?deferrable)`
	grammar := regexp.MustCompile(`(?i)^\s*((begin(\s+work|\s+transaction)?|start\s+transaction)(\s+` + mode + `((\s*,\s*|\s+)` + mode + `)*)?` +
		`|(commit|end|rollback|abort)(\s+work|\s+transaction)?)[\s;]*$`)
	f.Add("START TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY NOT DEFERRABLE;")
	f.Add(" begin work read write,deferrable")
	f.Add("end transaction ;")
	f.Fuzz(func(t *testing.T, text string) {
		c := ReadControl([]byte(text))
		if c != (Control{}) && !grammar.MatchString(text) {
			t.Fatalf("%q passes for %+v", text, c)
		}
		if again := ReadControl([]byte(c.Modes.BeginSQL())); again.Modes != c.Modes {
			t.Fatalf("%q is sent as %q", text, c.Modes.BeginSQL())
		}
	})
}

// isBlank asks the scanner whether a text is only spaces and comments, all of them closed.
func isBlank(text string) bool {
	scan := func(sql string) sqlscan.Result { return sqlscan.Scan([]byte(sql), sqlscan.Options{}) }
	return !strings.ContainsAny(text, ";\x00") && scan(text).Statements == 0 && scan(text+" a;b").Statements == 2 &&
		scan(text+"listen a").Flags&sqlscan.Listens != 0
}

func FuzzCommentsChangeNoStatementsKind(f *testing.F) {
	f.Add(" /* to */ -- prepared\r")
	f.Add("/* /* nested */ and */")
	f.Add("\f\v")
	f.Fuzz(func(t *testing.T, blank string) {
		if blank == "" || !isBlank(blank) {
			return
		}
		for sql, end := range map[string]string{
			" COMMIT ": "COMMIT", " END WORK AND CHAIN": "COMMIT", " ABORT": "ROLLBACK",
			" ROLLBACK TO a": "", " ROLLBACK WORK TO a": "", " COMMIT PREPARED 'a'": "", " SELECT 1": "", " DELETE FROM a": "",
		} {
			text := []byte(strings.ReplaceAll(sql, " ", blank))
			if got := LeadingEnd(text); got != end || MayBeRead(text) != (sql == " SELECT 1") {
				t.Fatalf("%q ends its block with %q, and may be a read: %v", text, got, MayBeRead(text))
			}
		}
	})
}

func FuzzNoValuePassesForAHintOrHidesOne(f *testing.F) {
	f.Add("/* pooler: standby */")
	f.Add("*/ -- pooler: standby\n")
	f.Fuzz(func(t *testing.T, value string) {
		read := "SELECT '" + strings.ReplaceAll(value, "'", "''") + "'"
		for text, want := range map[string]Hint{
			read: NoHint, read + " /* a */;": NoHint, read + " /* pooler: primary */": PrimaryHint, "-- pooler: standby\n" + read: StandbyHint,
		} {
			if got := ReadHint([]byte(text)); got != want {
				t.Fatalf("%q has the hint %d", text, got)
			}
		}
	})
}

// readCall checks that a call is whole messages, and that its answer has a row only if it runs.
func readCall(t *testing.T, data []byte) *SignalCall {
	call := ReadSignalCall(data, 1<<20, sqlscan.Options{}, func([]byte) []byte { return []byte("SELECT pg_cancel_backend($1)") })
	if call == nil {
		return nil
	}
	kinds := func(messages []byte) (kinds string) {
		for len(messages) > 0 {
			frame, ok := proto.Next(messages)
			if !ok || !frame.Whole() {
				t.Fatalf("%q is no whole message", messages)
			}
			kinds, messages = kinds+string(rune(frame.Kind)), messages[frame.Size:]
		}
		return kinds
	}
	requests, replies := kinds(data[:call.Size]), kinds(call.Reply)
	if requests != "Q" && !strings.HasSuffix(requests, "S") || call.Executes != strings.HasSuffix(replies, "DC") ||
		call.Executes != strings.ContainsAny(requests, "QE") {
		t.Fatalf("%s is answered with %s", requests, replies)
	}
	return call
}

func FuzzASignalCallIsWholeMessagesWithAFittingAnswer(f *testing.F) {
	run := []pgproto3.Message{
		&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("7")}}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{},
	}
	f.Add(proto.Append(nil, run...))
	f.Add(proto.Append(proto.Append(nil, &pgproto3.Parse{Name: "s", Query: "SELECT pg_terminate_backend($1::int)"}), run...))
	f.Add(proto.Append(nil, &pgproto3.Query{String: "SELECT pg_cancel_backend(7)"}))
	f.Fuzz(func(t *testing.T, data []byte) { readCall(t, data) })
}

func FuzzASignalGoesOnlyToTheProcessThatIsWritten(f *testing.F) {
	written := regexp.MustCompile(`^\s*(?:(\d+)|'(\d+)')\s*$`)
	for _, argument := range []string{"7", " '0012' ", "-7", "7e1", "'''7'''", "'1'\n'2'"} {
		f.Add(argument)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		// Casts and comments are allowed too, and the pattern knows neither.
		if strings.ContainsAny(argument, ":(\x00\v") || strings.Contains(argument, "/*") || strings.Contains(argument, "--") {
			return
		}
		call := readCall(t, proto.Append(nil, &pgproto3.Query{String: "SELECT pg_terminate_backend(" + argument + ")"}))
		if call == nil {
			return
		}
		match := written.FindStringSubmatch(argument)
		if match == nil {
			t.Fatalf("%q passes for the process %d", argument, call.PID)
		}
		if pid, _ := strconv.Atoi(match[1] + match[2]); pid != int(call.PID) || !call.Terminates {
			t.Fatalf("%q gives %+v", argument, call.Signal)
		}
	})
}

func FuzzAMissedSignalIsTheOneThatTheStatementAndWarningName(f *testing.F) {
	f.Add("prepare p as select pg_catalog.pg_cancel_backend(f(?))::int as a from t", "PID 7 is not a PostgreSQL backend process")
	f.Add(`select * from "pg_terminate_backend"($1)`, "-7")
	f.Fuzz(func(t *testing.T, statement, message string) {
		notice := proto.Append(nil, &pgproto3.NoticeResponse{Routine: "pg_signal_backend", Message: message})[proto.HeaderSize:]
		signal, ok := MissedSignal(statement, notice)
		if !ok {
			return
		}
		statement = strings.ToLower(statement)
		if !strings.Contains(message, strconv.Itoa(int(signal.PID))) ||
			signal.Terminates != strings.Contains(statement, "pg_terminate_backend") || signal.Terminates == strings.Contains(statement, "pg_cancel_backend") {
			t.Fatalf("got %+v", signal)
		}
	})
}
