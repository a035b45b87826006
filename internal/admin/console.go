package admin

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// maxMessage is far above any real query, and bounds what a console user can make us hold.
const maxMessage = 1 << 20

// console is one connection. The goroutine in Serve owns every field.
type console struct {
	wire     *proto.Handshake
	pooler   Pooler
	access   func() Access
	commands []command
	skipping bool // an extended-protocol message failed, and its Sync has not come yet
}

// Serve answers a console client that has logged in and has had its first ReadyForQuery.
//
// It returns nil when the client leaves, the cause when ctx ends, and otherwise the reason for
// the disconnect, which it has told the client where it could. A read may still be pending when
// ctx ends, so the caller must then close the connection and read from h no more. Closing is also
// the only way to free a write to a client that does not read.
func Serve(ctx context.Context, h *proto.Handshake, p Pooler, access func() Access) error {
	c := &console{wire: h, pooler: p, access: access, commands: commands()}
	err := c.serve(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	if fatal, ok := errors.AsType[*proto.Error](err); ok {
		h.QueueBytes(fatal.AsFatal().Append(nil))
		_ = h.Flush() // the reason for the disconnect matters more than a failure to tell it
	}
	return err
}

func (c *console) serve(ctx context.Context) error {
	for {
		kind, body, err := c.read(ctx)
		if err != nil || kind == 'X' {
			return err
		}
		if err := c.handle(ctx, kind, body); err != nil {
			return err
		}
		if err := c.wire.Flush(); err != nil {
			return err
		}
	}
}

// read returns the next message, or gives up on it when ctx ends.
func (c *console) read(ctx context.Context) (byte, []byte, error) {
	var (
		kind byte
		body []byte
		done = make(chan error, 1)
	)
	go func() {
		var err error
		kind, body, err = c.wire.Read(maxMessage)
		done <- err
	}()
	select {
	case err := <-done:
		return kind, body, err
	case <-ctx.Done():
		return 0, nil, context.Cause(ctx)
	}
}

func (c *console) handle(ctx context.Context, kind byte, body []byte) error {
	if c.skipping && kind != 'S' {
		return nil
	}
	switch kind {
	case 'Q':
		var query pgproto3.Query
		if err := query.Decode(body); err != nil {
			return proto.Fatalf(proto.ProtocolViolation, "malformed Query message")
		}
		return c.finish(ctx, c.query(ctx, query.String))
	case 'P', 'B', 'D', 'E', 'C':
		c.skipping = true
		c.wire.QueueBytes(proto.Errorf(proto.FeatureNotSupported, "the console does not support the extended query protocol").
			WithHint("Use psql, or your driver's simple query mode.").Append(nil))
		return nil
	case 'S':
		c.skipping = false
		return c.finish(ctx, nil)
	case 'F':
		return c.finish(ctx, proto.Errorf(proto.FeatureNotSupported, "the console does not support function calls"))
	case 'H', 'd', 'c', 'f':
		// Every reply is flushed anyway, and the protocol ignores COPY messages outside a COPY.
		return nil
	default:
		return proto.Fatalf(proto.ProtocolViolation, "invalid frontend message type %d", kind)
	}
}

// query runs commands in order until one fails.
func (c *console) query(ctx context.Context, query string) error {
	calls, err := parse(c.commands, query)
	if err != nil {
		return err
	}
	if len(calls) == 0 {
		c.wire.Queue(&pgproto3.EmptyQueryResponse{})
	}
	for _, call := range calls {
		// Earlier results go out first, since PAUSE may take long and SHUTDOWN never answers.
		if err := cmp.Or(ctx.Err(), c.wire.Flush(), call.authorize(c.access())); err != nil {
			return err
		}
		if err := call.run(ctx, c, call.argument); err != nil {
			return err
		}
		c.wire.Queue(&pgproto3.CommandComplete{CommandTag: []byte(call.tag())})
	}
	return nil
}

// finish ends a request. It reports an ordinary error to the client and returns any other.
func (c *console) finish(ctx context.Context, err error) error {
	if err != nil {
		refusal, ok := errors.AsType[*proto.Error](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		c.wire.QueueBytes(withText(refusal, refusal.Message).Append(nil))
	}
	c.wire.Queue(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	return nil
}

// withCode gives a command's failure a SQLSTATE, unless it has one.
func withCode(code string, err error) error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*proto.Error](err); ok {
		return withText(coded, err.Error())
	}
	return proto.Errorf(code, "%v", err)
}

// withText copies an error as one that leaves the console open, with a message that is safe to send.
func withText(err *proto.Error, message string) *proto.Error {
	clean := proto.Errorf(err.Code, "%s", validText(message))
	clean.Detail, clean.Hint = validText(err.Detail), validText(err.Hint)
	return clean
}
