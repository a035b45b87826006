package connstate

import (
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// rig is one client that is linked to one backend, with no server.
type rig struct {
	*Backend
	client Client
	pool   Shared
	pins   countedPins
}

type countedPins struct{ held, limit int }

func (p *countedPins) Reserve() bool {
	if p.held < p.limit {
		p.held++
		return true
	}
	return false
}
func (p *countedPins) Exceed()  { p.held++ }
func (p *countedPins) Release() { p.held-- }

func newRig(maxPinned int, startup ...proto.Setting) *rig {
	r, statements, names := new(rig), prepared.NewBackend(), new(prepared.Client)
	names.Configure(true)
	statements.Attach(names, false, 10, prepared.NewParsedSet())
	r.Backend = NewBackend([]proto.Setting{{Name: "client_encoding", Value: "UTF8"}, {Name: "server_encoding", Value: "UTF8"}}, statements, &r.pins)
	r.pins.limit = maxPinned
	r.client.Start(startup)
	r.client.Configure(&Options{Track: true}, true)
	r.client.Announce(r.Initial(), new(proto.Output))
	r.Attach(&r.client, &r.pool, false)
	return r
}

// run plays one transaction, gives its probe these rows, and returns the steps up to the first that needs more.
func (r *rig) run(sql string, rows ...row) (steps []Step, probeSQL string) {
	r.Suspect(sqlscan.Scan([]byte(sql), sqlscan.Options{}).Effects(), Arguments{})
	if !r.NeedsSync() {
		return nil, ""
	}
	r.BeginSync()
	for {
		step, text := r.Next()
		if step == Done {
			return steps, probeSQL
		}
		steps = append(steps, step)
		switch step {
		case Probe:
			probeSQL = text
			for _, answer := range rows {
				values := [][]byte{{answer.kind}, hex.AppendEncode([]byte{}, []byte(answer.name)), hex.AppendEncode([]byte{}, []byte(answer.value))}
				r.AddProbeRow(proto.Append(nil, &pgproto3.DataRow{Values: values})[proto.HeaderSize:])
			}
			_ = r.Probed(nil)
		case Replay, ReplayAhead:
			r.Replayed()
		}
	}
}

func TestWhatATransactionLeadsTo(t *testing.T) {
	lock, cursor := row{kind: rowLock}, row{kind: rowCursor}
	for _, test := range []struct {
		sql       string
		rows      []row
		maxPinned int
		asks      string
		steps     []Step
		settings  map[string]string
		pin       string
		channels  []string
	}{
		{sql: "SELECT 1"},
		{sql: "SET LOCAL app.a = 1"},
		{sql: "SET app.a = 1", rows: []row{{kind: rowValue, name: "app.a", value: "1"}}, asks: "'app.a'", steps: []Step{Probe}, settings: map[string]string{"app.a": "1"}},
		{sql: "SET work_mem = '1MB'", rows: []row{{kind: rowDefault, name: "work_mem"}}, asks: "pg_show_all_settings", steps: []Step{Probe}},
		{sql: "SET ROLE ann", rows: []row{{kind: rowValue, name: role, value: "ann"}}, asks: "'role'", steps: []Step{Probe}, settings: map[string]string{role: "ann"}},
		{sql: "SELECT pg_advisory_lock(1)", rows: []row{lock}, maxPinned: 1, asks: "pg_lock_status", steps: []Step{Probe}, pin: "advisory lock"},
		{sql: "SELECT pg_try_advisory_lock(1)", maxPinned: 1, asks: "pg_lock_status", steps: []Step{Probe}},
		{sql: "SELECT pg_advisory_lock(1)", rows: []row{lock}, asks: "pg_lock_status", steps: []Step{Probe}, pin: "advisory lock"},
		{sql: "DECLARE c CURSOR WITH HOLD FOR SELECT", rows: []row{cursor}, asks: "pg_cursor", steps: []Step{Probe}, pin: "held cursor"},
		{sql: "CREATE TEMP TABLE t ()", rows: []row{{kind: rowTemporary}}, maxPinned: 1, asks: "pg_my_temp_schema", steps: []Step{Probe}, pin: "temporary object"},
		{sql: "LISTEN news", rows: []row{{kind: rowChannel, name: "news"}}, asks: "pg_listening_channels", steps: []Step{Probe, Subscribe, Unlisten}, channels: []string{"news"}},
	} {
		r := newRig(test.maxPinned)
		steps, probeSQL := r.run(test.sql, test.rows...)
		if !slices.Equal(steps, test.steps) || !strings.Contains(probeSQL, test.asks) {
			t.Errorf("%s: steps %v, want %v; probe %q, want %q in it", test.sql, steps, test.steps, probeSQL, test.asks)
		}
		if got := r.client.Settings().Map(); !maps.Equal(got, test.settings) || !slices.Equal(r.client.Channels(), test.channels) {
			t.Errorf("%s: settings %v and channels %v", test.sql, got, r.client.Channels())
		}
		if reason, _ := r.Pin(); r.Pinned() != (test.pin != "") || r.Pinned() && reason != test.pin {
			t.Errorf("%s: pinned is %v, for %q", test.sql, r.Pinned(), reason)
		}
	}
}

func TestAPinLastsUntilAProbeFindsNothing(t *testing.T) {
	r := newRig(1)
	r.run("SELECT pg_advisory_lock(1)", row{kind: rowLock})
	r.run("SELECT 1", row{kind: rowLock})
	if !r.Pinned() || r.pins.held != 1 {
		t.Fatal("the pin is lost, or not counted")
	}
	r.run("SELECT 1")
	if r.Pinned() || r.pins.held != 0 {
		t.Error("the pin is kept, or still counted")
	}
}

func TestAReplaySetsOnlyTheDifferenceAndTheRoleLast(t *testing.T) {
	set := func(name, value string) proto.Setting { return proto.Setting{Name: name, Value: value} }
	for _, test := range []struct {
		have, want []proto.Setting
		calls      string
	}{
		{nil, []proto.Setting{set("a.b", "1")}, "('a.b','1',false)"},
		{[]proto.Setting{set("a.b", "1"), set("a.c", "2")}, []proto.Setting{set("a.b", "1")}, "('a.c',NULL,false)"},
		{[]proto.Setting{set(role, "ann")}, []proto.Setting{set(role, "bob"), set("z.z", "1")}, "('role',NULL,false),('z.z','1',false),('role','bob',false)"},
		{nil, []proto.Setting{set("a.b", "'")}, "('a.b',pg_catalog.convert_from(pg_catalog.decode('27','hex'),pg_catalog.getdatabaseencoding()),false)"},
	} {
		r, next := newRig(0, test.have...), newRig(0, test.want...)
		r.Replayed()
		r.Attach(&next.client, &r.pool, true)
		step, _ := r.Next()
		sql := r.ReplaySQL()
		if got := strings.ReplaceAll(sql, "pg_catalog.set_config", ""); step != Replay || got != readCommitted+"SELECT ARRAY["+test.calls+"] IS NULL" {
			t.Errorf("from %v to %v: step %v with %s", test.have, test.want, step, got)
		}
	}
}

func TestAResetIsFollowedByTheStartupParameter(t *testing.T) {
	for sql, want := range map[string]string{
		"RESET work_mem; SELECT 1": `RESET work_mem;SET "work_mem" TO '1MB'; SELECT 1`,
		"RESET ALL":                `RESET ALL;SET "work_mem" TO '1MB'`,
		"RESET other":              "",
	} {
		r := newRig(0, proto.Setting{Name: "Work_Mem", Value: "1MB"})
		if got, _ := r.Inject([]byte(sql), sqlscan.Scan([]byte(sql), sqlscan.Options{}).Effects()); got != want {
			t.Errorf("%s became %q", sql, got)
		}
	}
}

// PostgreSQL itself takes too long over so many channels for a test against it.
func TestOneChannelTooManyStaysOnTheBackend(t *testing.T) {
	r := newRig(1)
	var rows []row
	for i := range maxChannels {
		rows = append(rows, row{kind: rowChannel, name: strconv.Itoa(i)})
	}
	if steps, _ := r.run("LISTEN a", rows...); !slices.Equal(steps, []Step{Probe, Subscribe, Unlisten}) || r.Pinned() {
		t.Fatalf("steps %v, and pinned is %v", steps, r.Pinned())
	}
	steps, _ := r.run("LISTEN more", row{kind: rowChannel, name: "more"})
	if !slices.Equal(steps, []Step{Probe}) || !r.Pinned() || len(r.client.Channels()) != maxChannels {
		t.Fatalf("steps %v, pinned is %v, and %d channels are shared", steps, r.Pinned(), len(r.client.Channels()))
	}
	if r.run("UNLISTEN more"); r.Pinned() {
		t.Error("the pin outlasts the channel")
	}
}
