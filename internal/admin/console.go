package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// maxMessage is far above any real query, and bounds what a console user can make us hold.
const maxMessage = 1 << 20

// Console is one connection to the admin console. The goroutine in Serve owns every field but cancel, and
// the reading half of wire, which readMessages owns.
type Console struct {
	wire       *proto.Handshake
	pooler     Pooler
	access     func() Access
	counters   *stats.Counters
	logCommand func(name string)
	types      *pgtype.Map

	cancel   atomic.Pointer[context.CancelCauseFunc] // cancel ends the latest request.
	lifetime context.Context                         // lifetime ends when the client has left, even during a command.

	statements map[string]call
	portals    map[string]*portal
	txBlock    *txBlock // txBlock is nil outside a transaction block.
	skipping   bool     // skipping is set from an extended-protocol error until the next Sync.
}

// NewConsole takes over a client that has logged in and has had its first ReadyForQuery.
//
// It adds queries, transactions and bytes received to counters; the login is the caller's to
// count. It gives logCommand the keywords of each command that acts on the pooler, before it runs.
func NewConsole(wire *proto.Handshake, pooler Pooler, access func() Access, counters *stats.Counters, logCommand func(name string)) *Console {
	return &Console{
		wire: wire, pooler: pooler, access: access, counters: counters, logCommand: logCommand,
		types: pgtype.NewMap(), statements: map[string]call{}, portals: map[string]*portal{},
	}
}

// commands is asked for each statement, so that a console that stays open follows a change of the setting.
func (c *Console) commands() []command {
	if c.pooler.ExactColumns() {
		return commands(releaseCounters)
	}
	return commands(allCounters)
}

// Cancel ends the running command, if there is one. Any goroutine may call it.
func (c *Console) Cancel() {
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)(proto.Errorf(proto.QueryCanceled, "canceling statement due to user request"))
	}
}

// Serve answers the client.
//
// It returns nil when the client leaves, the cause when ctx ends, and otherwise the reason for
// the disconnect, which it has told the client where it could. A read may still be pending, so
// the caller must then close the connection and read from it no more. Closing is also the only
// way to free a write to a client that does not read.
//
// A panic in the goroutine that reads the client is raised again here, with its stack, so that a
// caller that recovers loses only this console.
func (c *Console) Serve(ctx context.Context) error {
	err := c.serve(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	if fatal, ok := errors.AsType[*proto.Error](err); ok {
		c.wire.QueueBytes(fatal.AsFatal().Append(nil))
		_ = c.wire.Flush() // the reason for the disconnect matters more than a failure to tell it
	}
	return err
}

func (c *Console) serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lifetime, left := context.WithCancel(ctx)
	defer left()
	c.lifetime = lifetime

	messages := make(chan pgproto3.FrontendMessage)
	failed := make(chan error, 1)
	panicked := make(chan string, 1)
	go func() {
		defer left()
		defer func() {
			if value := recover(); value != nil {
				panicked <- fmt.Sprintf("%v\n\n%s", value, debug.Stack())
			}
		}()
		failed <- c.readMessages(ctx, messages)
	}()
	for {
		select {
		case message := <-messages:
			if err := c.answer(ctx, message); err != nil {
				return err
			}
		case err := <-failed:
			return err
		case report := <-panicked:
			panic(report)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readMessages stays one message ahead, and so sees the client leave while a command waits.
func (c *Console) readMessages(ctx context.Context, messages chan<- pgproto3.FrontendMessage) error {
	for {
		kind, body, err := c.wire.Read(maxMessage)
		if err != nil || kind == proto.Terminate {
			return err
		}
		c.counters.Received.Add(int64(proto.HeaderSize + len(body)))
		message, err := decode(kind, body)
		if err != nil {
			return err
		}
		select {
		case messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answer reports an ordinary error to the client, and returns any other.
func (c *Console) answer(ctx context.Context, message pgproto3.FrontendMessage) error {
	_, isSync := message.(*pgproto3.Sync)
	if c.skipping && !isSync {
		return nil
	}
	request, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.cancel.Store(&cancel)

	err := c.handle(request, message)
	if err != nil {
		refusal, ok := errors.AsType[*proto.Error](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		c.wire.QueueBytes(sanitizeError(refusal).Append(nil))
	}
	switch message.(type) {
	case *pgproto3.Query, *pgproto3.Sync, *pgproto3.FunctionCall:
		c.ready()
	default:
		c.skipping = err != nil
	}
	return c.wire.Flush()
}

func (c *Console) handle(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Query:
		return c.query(ctx, m.String)
	case *pgproto3.Parse:
		return c.prepare(m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		return c.describe(m)
	case *pgproto3.Execute:
		return c.execute(ctx, m)
	case *pgproto3.Close:
		return c.close(m)
	case *pgproto3.FunctionCall:
		return proto.Errorf(proto.FeatureNotSupported, "the console does not support function calls")
	}
	return nil
}

// query runs commands in order until one fails.
func (c *Console) query(ctx context.Context, query string) error {
	delete(c.statements, "")
	delete(c.portals, "")
	calls, err := parse(c.commands(), query)
	if err != nil {
		return err
	}
	if len(calls) == 0 {
		c.wire.Queue(&pgproto3.EmptyQueryResponse{})
	}
	for _, call := range calls {
		p := &portal{call: call}
		if err := c.start(ctx, p); err != nil {
			return err
		}
		if p.header != nil {
			c.wire.Queue(p.formats.describe(p.header))
		}
		if err := c.fetch(ctx, p, 0); err != nil {
			return err
		}
	}
	return nil
}

func (c *Console) ready() {
	c.skipping = false
	status := byte('T')
	if c.txBlock == nil {
		status = proto.Idle
		clear(c.portals)
	}
	c.wire.Queue(&pgproto3.ReadyForQuery{TxStatus: status})
}

func decode(kind byte, body []byte) (pgproto3.FrontendMessage, error) {
	var message pgproto3.FrontendMessage
	switch kind {
	case proto.Query:
		message = new(pgproto3.Query)
	case proto.Parse:
		message = new(pgproto3.Parse)
	case proto.Bind:
		message = new(pgproto3.Bind)
	case proto.Describe:
		message = new(pgproto3.Describe)
	case proto.Execute:
		message = new(pgproto3.Execute)
	case proto.Close:
		message = new(pgproto3.Close)
	case proto.Sync:
		message = new(pgproto3.Sync)
	case proto.FunctionCall:
		return new(pgproto3.FunctionCall), nil // It is always refused, so it needs no decoding.
	case proto.Flush, proto.CopyData, proto.CopyDone, proto.CopyFail:
		// The protocol ignores COPY messages outside a COPY, and every reply is flushed anyway.
		return new(pgproto3.Flush), nil
	default:
		return nil, proto.Fatalf(proto.ProtocolViolation, "invalid frontend message type %d", kind)
	}
	if message.Decode(body) != nil {
		return nil, proto.Fatalf(proto.ProtocolViolation, "malformed message of type %c", kind)
	}
	return message, nil
}
