package session

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// choices reads a fuzzer's bytes as decisions. Past their end every one is 0.
type choices []byte

func (c *choices) of(n int) int {
	if len(*c) == 0 {
		return 0
	}
	choice := int((*c)[0]) % n
	*c = (*c)[1:]
	return choice
}

// request makes messages that must bring exactly one ReadyForQuery.
func (c *choices) request() []byte {
	texts := []string{
		"SELECT 1", "BEGIN", "COMMIT", "SET a.b = 1", "RESET ALL", "SET TIME ZONE 'UTC'", "PREPARE a AS SELECT 1", "EXECUTE a", "DEALLOCATE a",
		"DEALLOCATE ALL", "DISCARD ALL", "LISTEN x", "UNLISTEN x", "SELECT pg_advisory_lock(1)", "SELECT lastval()", "INSERT INTO t VALUES (1)",
		"DO $$ BEGIN PREPARE b AS SELECT 1; END $$", "TABLE pg_prepared_statements", "",
	}
	name := func() string { return []string{"", "a", "b"}[c.of(3)] }
	if c.of(2) == 0 {
		return wire(&pgproto3.Query{String: texts[c.of(len(texts))]})
	}
	var series []pgproto3.Message
	for range c.of(6) {
		series = append(series, []pgproto3.Message{
			&pgproto3.Parse{Name: name(), Query: texts[c.of(len(texts))]}, &pgproto3.Bind{PreparedStatement: name()}, &pgproto3.Execute{},
			&pgproto3.Describe{ObjectType: proto.Statement, Name: name()}, &pgproto3.Close{ObjectType: proto.Statement, Name: name()}, &pgproto3.Flush{},
		}[c.of(6)])
	}
	return wire(append(series, &pgproto3.Sync{})...)
}

// failingServer keeps to the protocol's order, and fails whenever the fuzzer says so.
type failingServer struct {
	status   byte
	skipping bool
}

func (v *failingServer) answer(request proto.Frame, c *choices) []byte {
	ready := func() []byte { return wire(&pgproto3.ReadyForQuery{TxStatus: v.status}) }
	switch {
	case request.Kind == proto.Sync:
		v.skipping = false
		return ready()
	case v.skipping || request.Kind == proto.Flush:
		return nil
	case request.Kind == proto.Close:
		return wire(&pgproto3.CloseComplete{})
	case c.of(8) == 7:
		if v.status != proto.Idle {
			v.status = proto.Failed
		}
		failure := proto.Errorf(proto.QueryCanceled, "failed").Append(nil)
		v.skipping = request.Kind != proto.Query
		if !v.skipping {
			failure = append(failure, ready()...)
		}
		return failure
	case request.Kind == proto.Query:
		text := strings.TrimSuffix(string(request.Body()), nul)
		if status, changes := map[string]byte{"BEGIN": 'T', "COMMIT": proto.Idle}[text]; changes {
			v.status = status
		}
		if text != "DISCARD ALL" && text != "DEALLOCATE ALL" {
			text, _, _ = strings.Cut(text, " ")
		}
		return append(wire(&pgproto3.CommandComplete{CommandTag: []byte(text)}), ready()...)
	}
	return wire(map[byte][]pgproto3.Message{
		proto.Parse: {&pgproto3.ParseComplete{}}, proto.Bind: {&pgproto3.BindComplete{}},
		proto.Execute:  {&pgproto3.DataRow{}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}},
		proto.Describe: {&pgproto3.ParameterDescription{}, &pgproto3.NoData{}},
	}[request.Kind]...)
}

func frames(t *testing.T, data []byte) (all []proto.Frame) {
	for len(data) > 0 {
		f, ok := proto.Next(data)
		if !ok || !f.Whole() {
			t.Fatalf("the stream ends inside a message: %q", data)
		}
		all, data = append(all, f), data[f.Size:]
	}
	return all
}

// However the server fails and the bytes are cut, a client gets one ReadyForQuery for each request or an error that
// ends it, and no backend is passed on while it owes a reply.
func FuzzSession(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("\x05\x00\x06\x00\x07\x01\x04\x01\x00\x01\x01\x01\x00\x00\x0b\x00\x0c\x07\x03\x07"))
	f.Add(bytes.Repeat([]byte{7, 1, 5, 2, 9, 4, 11, 0, 3}, 40))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, rig := choices(data), newRelayRig(t)
		rig.options.Track, rig.options.MaxPrepared, rig.options.NotificationQueue = true, 1+c.of(3), 1<<20
		rig.options.CheckAlways = c.of(4) == 3
		s, plan := rig.logIn(), &rig.plan
		var unsent, input, replies, held, heard []byte
		requests := 1 + c.of(12)
		for range requests {
			unsent = append(unsent, c.request()...)
		}
		var server failingServer
		for steps, idle := 0, 0; idle < 3; steps++ {
			if steps > 10_000 {
				t.Fatal("it never comes to rest")
			}
			n := len(unsent) - c.of(len(unsent)+1)
			input, unsent = append(input, unsent[:n]...), unsent[n:]
			if s.NeedsBackend() {
				if rig.backend.CloseReason() != "" || c.of(2) == 1 {
					rig.backend = newRelayRig(t).backend
				}
				server, replies, held = failingServer{status: proto.Idle}, nil, nil
				s.Attach(rig.backend, false, plan)
			}
			n = len(replies) - c.of(len(replies)+1)
			if s.backend != nil {
				held, replies = slices.Concat(held, replies[:n]), replies[n:]
				held = held[s.FromServer(held, plan):]
			}
			if plan.Subscribe {
				s.Subscribed(plan)
			}
			consumed := s.FromClient(input, plan)
			for _, request := range frames(t, plan.ToServer.Bytes()) {
				replies = append(replies, server.answer(request, &c)...)
			}
			heard = append(heard, plan.ToClient.Bytes()...)
			if plan.Fatal != nil {
				return
			}
			plan.Reset()
			if s.backend != nil && rig.release(s) && (len(replies)+len(held) > 0 || server.status != proto.Idle || server.skipping) {
				t.Fatalf("the backend was passed on in state %+v, owing %q", server, slices.Concat(held, replies))
			}
			input, idle = input[consumed:], idle+1
			if consumed+n+len(unsent) > 0 || s.backend != nil && len(replies) > 0 || s.NeedsBackend() {
				idle = 0
			}
		}
		ready := slices.DeleteFunc(frames(t, heard), func(f proto.Frame) bool { return f.Kind != proto.ReadyForQuery })
		if len(ready) != requests {
			t.Fatalf("%d requests brought %d ReadyForQuery, and %q is left", requests, len(ready), input)
		}
	})
}

// Whatever bytes come from either side, nothing panics and no more is consumed than was given.
func FuzzSessionBytes(f *testing.F) {
	f.Add(wire(&pgproto3.Query{String: "COPY t FROM STDIN"}, &pgproto3.CopyDone{}), wire(&pgproto3.CopyInResponse{}, &pgproto3.ReadyForQuery{TxStatus: 'I'}))
	f.Add(wire(&pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}),
		wire(&pgproto3.ParseComplete{}, &pgproto3.ParameterStatus{Name: "TimeZone"}, &pgproto3.ReadyForQuery{TxStatus: 'I'}))
	f.Fuzz(func(t *testing.T, fromClient, fromServer []byte) {
		rig := newRelayRig(t)
		rig.options.Track = true
		s, batched, plan := rig.logIn(), rig.logIn(), &rig.plan
		if b := newRelayRig(t).backend; addToBatch(batched, b, fromClient, &plan.ToServer) > 0 {
			if n, _ := batched.FromBatch(b, fromClient, fromServer, plan); n > len(fromServer) {
				t.Fatalf("the batch took %d of %d bytes", n, len(fromServer))
			}
		}
		if size, _ := CheckCanceled(fromServer, 1); size > len(fromServer) {
			t.Fatalf("a reply of %d in %d bytes", size, len(fromServer))
		}
		plan.Reset()
		s.Attach(rig.backend, false, plan)
		for moved := true; moved && !plan.Ends(); {
			sent := s.FromClient(fromClient, plan)
			received := s.FromServer(fromServer, plan)
			fromClient, fromServer, moved = fromClient[sent:], fromServer[received:], sent+received > 0
		}
	})
}
