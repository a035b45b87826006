package admin

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

func FuzzAQuotedWordStaysOneWord(f *testing.F) {
	f.Add(`my "db"; SHUTDOWN`)
	f.Add("/* -- '\uFEFF")
	f.Fuzz(func(t *testing.T, word string) {
		s := scanner{`PAUSE "` + strings.ReplaceAll(word, `"`, `""`) + `"`}
		if words, err := s.statement(); err != nil || s.rest != "" || !slices.Equal(words, []string{"PAUSE", word}) {
			t.Fatalf("read %q, %v, and left %q", words, err, s.rest)
		}
	})
}

func FuzzAQueryIsCommandsOrAnErrorWithACode(f *testing.F) {
	all := commands(allCounters)
	for _, command := range all {
		f.Add(command.usage())
	}
	f.Add("set a='b''c'; /* /* */ */ KILL_CLIENT 0x1f -- x\r;")
	f.Fuzz(func(t *testing.T, query string) {
		calls, err := parse(all, query)
		if _, coded := errors.AsType[*proto.Error](err); err != nil && (!coded || calls != nil) {
			t.Fatalf("%d commands, and the error %v", len(calls), err)
		}
	})
}

func FuzzTheConsoleAnswersAnyBytesWithWellFormedMessages(f *testing.F) {
	f.Add(proto.Append(nil, &pgproto3.Query{String: "BEGIN; SHOW POOLS; SET TIME ZONE 'UTC'; DEALLOCATE ALL"}, &pgproto3.FunctionCall{}))
	f.Add(proto.Append(nil,
		&pgproto3.Parse{Name: "s", Query: "SHOW POOLS"}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{PreparedStatement: "s", ResultFormatCodes: []int16{1}}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Execute{},
		&pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{}))
	f.Add(proto.Append(nil, &pgproto3.Parse{ParameterOIDs: []uint32{25}}, &pgproto3.Bind{Parameters: [][]byte{{1}, nil}, ParameterFormatCodes: []int16{1}}))
	f.Fuzz(func(t *testing.T, input []byte) {
		var output bytes.Buffer
		wire := proto.NewHandshake(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(input), &output})
		pooler := &fakePooler{pools: make([]stats.Pool, 2), calls: make(chan string, len(input))}
		_ = NewConsole(wire, pooler, func() Access { return AdminAccess }, new(stats.Counters), func(string) {}).Serve(t.Context()) // most inputs end in an error
		for data := output.Bytes(); len(data) > 0; {
			frame, ok := proto.Next(data)
			if !ok || !frame.Whole() {
				t.Fatalf("the output ends in %q", data)
			}
			if _, err := pgproto3.NewFrontend(bytes.NewReader(frame.Bytes), nil).Receive(); err != nil {
				t.Fatalf("%q: %v", frame.Bytes, err)
			}
			data = data[frame.Size:]
		}
	})
}

func FuzzAPauseKeepsItsDatabaseAndHasALimitOrAnError(f *testing.F) {
	f.Add("timeout", "1.5")
	f.Add(`a" TIMEOUT 1`, "-2m")
	f.Add("shop", "1e-12")
	f.Fuzz(func(t *testing.T, database, limit string) {
		quote := func(word string) string { return `"` + strings.ReplaceAll(word, `"`, `""`) + `"` }
		calls, err := parse(commands(allCounters), "PAUSE "+quote(database)+" TIMEOUT "+quote(limit))
		if err == nil && (len(calls) != 1 || calls[0].target != database || database == "" || calls[0].timeout <= 0) {
			t.Fatalf("got %+v", calls)
		}
	})
}
