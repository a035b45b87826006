package admin

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// values runs a query as an application would.
func (f *fixture) values(query string, options ...any) [][]any {
	f.Helper()
	rows, _ := f.driver.Query(f.Context(), query, options...) // the rows carry the error
	values, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
	if err != nil {
		f.Fatalf("%s %v: %v", query, options, err)
	}
	return values
}

func (f *fixture) batch(want string, messages ...pgproto3.Message) {
	f.Helper()
	f.exchange(proto.Append(proto.Append(nil, messages...), &pgproto3.Sync{}), want+" ReadyForQuery")
}

func TestEveryResultIsTheSameInEveryQueryMode(t *testing.T) {
	sockets := []stats.Socket{{ID: 1, User: "ann", RemotePID: -1}}
	f := connect(t, &fakePooler{
		pools: make([]stats.Pool, 1), clients: sockets, servers: sockets, pins: make([]stats.Pin, 1),
		databases: make([]stats.Database, 1), settings: make([]stats.Setting, 1), users: make([]stats.User, 1),
		peers: make([]stats.Peer, 1), hosts: make([]stats.DNSHost, 1), zones: []stats.DNSZone{{Serial: math.MaxUint32}},
		traffic: []stats.Traffic{{Totals: stats.Totals{Sent: math.MaxUint64, Queries: 10000}}},
	})
	read := func(query string, mode pgx.QueryExecMode) string {
		encoded, err := json.Marshal(f.values(query, mode))
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	for _, command := range showCommands(allCounters) {
		if command.name == "SHOW MEM" {
			continue // it changes between runs
		}
		want := read(command.name, pgx.QueryExecModeSimpleProtocol)
		for _, mode := range []pgx.QueryExecMode{
			pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec,
		} {
			if got := read(command.name, mode); got != want {
				t.Errorf("%s, %s:\n got %s\nwant %s", command.name, mode, got, want)
			}
		}
	}
	if got := read("show stats", pgx.QueryExecModeCacheStatement); !strings.Contains(got, ",18446744073709551615,") {
		t.Errorf("got %s", got)
	}
}

func TestAPreparedCommandRunsOnceForEachBindWithTheAccessOfThatMoment(t *testing.T) {
	f := connect(t, &fakePooler{})
	bind, execute := &pgproto3.Bind{PreparedStatement: "p"}, &pgproto3.Execute{}
	f.batch("ParseComplete ParameterDescription NoData BindComplete",
		&pgproto3.Parse{Name: "p", Query: "pause app"}, &pgproto3.Describe{ObjectType: 'S', Name: "p"}, bind)
	f.wantCalls("")
	f.batch("BindComplete CommandComplete BindComplete CommandComplete ERROR:55000", bind, execute, bind, execute, execute)
	f.wantCalls("pause(app)pause(app)")
	f.access.Store(int64(StatsAccess))
	f.batch("BindComplete ERROR:08P01", bind, execute)
	f.wantCalls("")
	f.succeeds("deallocate p")
	f.batch("ERROR:26000", bind)
}

func TestAPortalGivesItsRowsInPartsAndOutlivesSyncOnlyInABlock(t *testing.T) {
	f := connect(t, &fakePooler{})
	bind, two := &pgproto3.Bind{DestinationPortal: "c", PreparedStatement: "s"}, &pgproto3.Execute{Portal: "c", MaxRows: 2}
	f.batch("ParseComplete BindComplete DataRow DataRow PortalSuspended", &pgproto3.Parse{Name: "s", Query: "show state"}, bind, two)
	f.batch("ERROR:34000", two)
	f.succeeds("begin")
	f.batch("BindComplete DataRow DataRow PortalSuspended", bind, two)
	f.batch("DataRow CommandComplete CommandComplete", two, two)
	f.batch("CloseComplete ERROR:34000", &pgproto3.Close{ObjectType: 'P', Name: "c"}, two)
}

func TestAnEmptyStatementIsAPing(t *testing.T) {
	connect(t, &fakePooler{}).batch("ParseComplete BindComplete NoData EmptyQueryResponse",
		&pgproto3.Parse{}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{})
}

func TestAnErrorSkipsEverythingUpToSync(t *testing.T) {
	f := connect(t, &fakePooler{})
	f.batch("ParseComplete", &pgproto3.Parse{Name: "s", Query: "show state"})
	for _, test := range []struct {
		code    string
		message pgproto3.Message
	}{
		{"08P01", &pgproto3.Parse{Query: "nonsense"}},
		{"42601", &pgproto3.Parse{Query: "pause; resume"}},
		{"0A000", &pgproto3.Parse{Query: "pause $1", ParameterOIDs: []uint32{25}}},
		{"42P05", &pgproto3.Parse{Name: "s"}},
		{"54000", &pgproto3.Parse{Name: strings.Repeat("n", maxKept+1)}},
		{"26000", &pgproto3.Bind{PreparedStatement: "none"}},
		{"08P01", &pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}}},
		{"08P01", &pgproto3.Bind{PreparedStatement: "s", ResultFormatCodes: []int16{0, 0, 0}}},
		{"22023", &pgproto3.Bind{PreparedStatement: "s", ResultFormatCodes: []int16{2}}},
		{"34000", &pgproto3.Describe{ObjectType: 'P'}},
		{"08P01", &pgproto3.Describe{ObjectType: '?'}},
		{"08P01", &pgproto3.Close{ObjectType: '?'}},
	} {
		f.batch("ERROR:"+test.code, test.message, &pgproto3.Flush{}, &pgproto3.Query{String: "reload"}, &pgproto3.Parse{})
	}
	f.exchange(proto.Append(nil, &pgproto3.CopyDone{}, &pgproto3.FunctionCall{}), "ERROR:0A000 ReadyForQuery")
	f.succeeds("resume")
	f.wantCalls("resume()")
}

func TestStatementsAndPortalsAreBounded(t *testing.T) {
	f := connect(t, &fakePooler{})
	var parses, binds []pgproto3.Message
	for i := range maxStatements + 1 {
		parses = append(parses, &pgproto3.Parse{Name: fmt.Sprint(i)})
		binds = append(binds, &pgproto3.Bind{DestinationPortal: fmt.Sprint(i), PreparedStatement: "0"})
	}
	f.batch(strings.Repeat("ParseComplete ", maxStatements)+"ERROR:54000", parses...)
	f.batch(strings.Repeat("BindComplete ", maxPortals)+"ERROR:54000", binds...)
	f.batch("CloseComplete ParseComplete", &pgproto3.Close{ObjectType: 'S', Name: "0"}, &pgproto3.Parse{})
}
