package prepared

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// fakeServer is a Sender that answers when it is told to.
type fakeServer struct {
	*Backend
	kinds   []byte
	pending []Pending
}

func linkedServer(c *Client) *fakeServer {
	s := &fakeServer{Backend: NewBackend()}
	s.Attach(c, false, 10, NewParsedSet())
	return s
}

func (s *fakeServer) Send(kind byte, pending Pending, _ ...string) {
	s.kinds, s.pending = append(s.kinds, kind), append(s.pending, pending)
}
func (s *fakeServer) Execute(string) { s.Send(proto.Execute, Pending{}) }
func (s *fakeServer) Assign(a settings.Assignments) {
	for _, sql := range a.Statements(true) {
		s.Execute(sql)
	}
}

func (s *fakeServer) Sync()       {}
func (s *fakeServer) CountParse() {}

// succeed describes every statement as having this column, or none. It returns the kinds of message that were sent.
func (s *fakeServer) succeed(column string) string {
	var description []byte
	if column != "" {
		description = proto.Append(nil, &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte(column)}}})[proto.HeaderSize:]
	}
	for i := range s.pending {
		s.Succeeded(&s.pending[i], description, new(proto.Output))
	}
	sent := string(s.kinds)
	s.kinds, s.pending = nil, nil
	return sent
}

// newClient has prepared "s" on some backend, where its result had this column.
func newClient(column string) (*Client, *fakeServer) {
	c := new(Client)
	c.Configure(true)
	first := linkedServer(c)
	first.Parse([]byte("s"), []byte("SELECT\x00\x00\x00"), sqlscan.Effects{}, first)
	first.succeed(column)
	return c, first
}

func TestDecisionsOnABackendThatLacksTheStatement(t *testing.T) {
	for name, test := range map[string]struct {
		before, now         string
		describes           bool
		first, second, last Decision
	}{
		"the same result": {before: "a", now: "a", first: ParseAgain, second: Wait, last: Use},
		"another result":  {before: "a", now: "b", first: ParseAgain, second: Wait, last: Refuse},
		"no result":       {first: ParseAgain, second: Use, last: Use},
		"only described":  {describes: true, first: Recall},
	} {
		c, home := newClient(test.before)
		st, other := c.Lookup([]byte("s")), linkedServer(c)
		if decision, name := home.Decide(st, test.describes); decision != Use || !home.IsInternal(name) {
			t.Errorf("%s: %v where it was parsed", name, decision)
		}
		if decision, _ := other.Decide(st, test.describes); decision != test.first {
			t.Errorf("%s: %v at first", name, decision)
		}
		if test.first != ParseAgain {
			continue
		}
		second, _ := other.ParseAgain(st, test.describes, other)
		sent := other.succeed(test.now)
		if last, _ := other.Decide(st, test.describes); second != test.second || sent != "PD" || last != test.last {
			t.Errorf("%s: %v after sending %s, and then %v", name, second, sent, last)
		}
	}
}

func TestTheUnnamedStatementIsNeverAnotherClients(t *testing.T) {
	c, s := newClient("")
	if decision, _ := s.Decide(nil, false); decision != ParseAgain {
		t.Fatalf("got %v", decision)
	}
	s.ParseAgain(nil, false, s)
	if sent := s.succeed(""); sent != "C" {
		t.Errorf("sent %s", sent)
	}
	s.Send(proto.Parse, s.ParseUnnamed([]byte("SELECT\x00\x00\x00"), sqlscan.Effects{}))
	s.succeed("")
	for _, test := range []struct {
		returning bool
		want      Decision
	}{{true, Use}, {false, ParseAgain}} {
		s.Attach(c, test.returning, 10, NewParsedSet())
		st, _ := s.Unnamed()
		if decision, _ := s.Decide(st, false); st == nil || decision != test.want {
			t.Errorf("returning is %v: got %v", test.returning, decision)
		}
	}
}

func TestUndoGivesANameItsOldMeaning(t *testing.T) {
	for name, request := range map[string]func(*fakeServer) Pending{
		"Close":     func(s *fakeServer) Pending { return s.Close([]byte("s")) },
		"duplicate": func(s *fakeServer) Pending { return s.ParseAsNamed([]byte("s"), nil, sqlscan.Effects{}) },
		"new name":  func(s *fakeServer) Pending { return s.ParseAsNamed([]byte("t"), nil, sqlscan.Effects{}) },
	} {
		c, s := newClient("a")
		before := c.Lookup([]byte("s"))
		pending := request(s)
		s.Undo(&pending, true)
		if !pending.ChangesNames() || c.Len() != 1 || c.Lookup([]byte("s")) != before {
			t.Errorf("%s: %d names are left", name, c.Len())
		}
	}
}

func TestANameCountsUpToItsLimit(t *testing.T) {
	c, s := newClient("")
	long := strings.Repeat("n", proto.MaxName)
	s.ParseAsNamed([]byte(long+"1"), nil, sqlscan.Effects{})
	if c.Lookup([]byte(long+"2")) == nil || c.Lookup([]byte(long[1:])) != nil {
		t.Error("names are not compared as PostgreSQL compares them")
	}
}

func TestSQLThatNamesAStatementGetsAnAlias(t *testing.T) {
	for sql, want := range map[string]string{
		"EXECUTE s": "CPD", "DEALLOCATE s": "CP", "EXECUTE other": "", "DEALLOCATE ALL; EXECUTE s": "", "DEALLOCATE s; EXECUTE s": "CP",
	} {
		c, s := newClient("a")
		decision := s.ProvideAliases(c.Scan([]byte(sql)), s)
		if sent := s.succeed("a"); sent != want || (decision == Wait) != (want != "") {
			t.Errorf("%s: %v after sending %q", sql, decision, sent)
		}
		s.Attach(new(Client), false, 10, nil)
		s.CloseForeignAliases(s)
		if sent := s.succeed(""); s.HasAliases() || (sent == "C") != (want != "") {
			t.Errorf("%s: the next client caused %q", sql, sent)
		}
	}
}
