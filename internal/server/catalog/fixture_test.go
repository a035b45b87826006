package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
	"pooler/internal/testlab/pgtest"
)

var (
	server    *pgtest.Server
	databases atomic.Int32
)

func TestMain(m *testing.M) {
	var err error
	server, err = pgtest.Start(pgtest.Options{})
	if err == nil {
		err = server.Exec("postgres", "CREATE ROLE app LOGIN")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Stop()
	m.Run()
}

// fixture is a Watch of a database of its own, which it reads as a user with no privileges.
type fixture struct {
	*testing.T
	database string
	conn     *pgconn.PgConn
	watch    *Watch
	// queries counts those that the Watch has asked for, and wipes its calls of onEpoch.
	queries, wipes int
}

func setUp(t *testing.T, ddl string) *fixture {
	t.Helper()
	f := &fixture{T: t, database: fmt.Sprint("catalog", databases.Add(1))}
	f.watch = NewWatch(zap.NewNop(), func() { f.wipes++ })
	f.must(server.Exec("postgres", "CREATE DATABASE "+f.database))
	f.exec(ddl)
	var err error
	f.conn, err = pgconn.Connect(t.Context(), server.URL("app", f.database))
	f.must(err)
	t.Cleanup(func() { f.conn.Close(context.Background()) })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(sql string) {
	f.Helper()
	f.must(server.Exec(f.database, sql))
}

// check plays a session's part.
func (f *fixture) check(need Need) *Snapshot {
	parameters := settings.Of(map[string]string{"server_version": f.conn.ParameterStatus("server_version")})
	for {
		snapshot, reading := f.watch.Next(need, parameters)
		if snapshot != nil {
			return snapshot
		}
		for done := false; !done; {
			done = reading.Finish(f.run(reading))
		}
	}
}

func (f *fixture) run(reading *Reading) *proto.Error {
	if !reading.onlyXids {
		f.queries++
	}
	results, err := f.conn.Exec(f.Context(), reading.SQL()).ReadAll()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return proto.Errorf(failure.Code, "%s", failure.Message)
	}
	f.must(err)
	for _, result := range results {
		for _, values := range result.Rows {
			reading.AddRow(proto.Append(nil, &pgproto3.DataRow{Values: values})[proto.HeaderSize:])
		}
	}
	return nil
}

func scan(snapshot *Snapshot, sql string) sqlscan.Result {
	return sqlscan.Scan([]byte(sql), sqlscan.Options{Catalog: snapshot})
}

func function(signature, body string) string {
	return "CREATE OR REPLACE FUNCTION " + signature + " LANGUAGE plpgsql AS $$ " + body + " $$;"
}
