package backend

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

const (
	maxReply     = 1 << 20 // maxReply bounds all the messages that answer one query.
	headerLength = 5
)

// Query runs sql on a connection that the relay does not own, and returns its rows as text, with nil for NULL.
// Without args, sql may hold several statements, whose rows follow one another.
// After a *proto.Error that is not fatal, the connection can be used again. After any other error it is closed.
func (c *Conn) Query(ctx context.Context, sql string, args ...string) (rows [][]*string, err error) {
	if strings.ContainsRune(sql, 0) {
		return nil, proto.Errorf(proto.SyntaxError, "the query holds a NUL character")
	}
	h := proto.NewExactHandshake(c.Net)
	if len(args) == 0 {
		h.Queue(&pgproto3.Query{String: sql})
	} else {
		bind := &pgproto3.Bind{}
		for _, arg := range args {
			bind.Parameters = append(bind.Parameters, []byte(arg))
		}
		h.Queue(&pgproto3.Parse{Query: sql}, bind, &pgproto3.Execute{}, &pgproto3.Sync{})
	}
	return c.exchange(ctx, h)
}

// exchange sends what h has queued, and returns as Query does.
func (c *Conn) exchange(ctx context.Context, h *proto.Handshake) (rows [][]*string, err error) {
	var failure *proto.Error
	err = closeOnCancel(ctx, c.socket, func() (err error) {
		err = h.Flush()
		if err == nil {
			rows, failure, err = readReply(h)
		}
		return err
	})
	switch {
	case err != nil:
		_ = c.socket.Close()
		return nil, err
	case failure != nil:
		return nil, failure
	}
	return rows, nil
}

// readReply reads up to ReadyForQuery. A failure is the statement's, and an err the connection's.
func readReply(h *proto.Handshake) (rows [][]*string, failure *proto.Error, err error) {
	for room := maxReply; ; {
		kind, body, err := h.Read(room)
		if _, badLength := errors.AsType[*proto.Error](err); badLength {
			return nil, nil, proto.Fatalf(proto.ProgramLimitExceeded, "the server's reply to a query of the pooler's is over %d bytes", maxReply)
		} else if err != nil {
			return nil, nil, err
		}
		room -= headerLength + len(body)
		var row pgproto3.DataRow
		switch {
		case kind == 'D' && row.Decode(body) == nil:
			rows = append(rows, texts(row.Values))
		case kind == 'E':
			failure = proto.DecodeError(body)
			if failure.IsFatal() {
				return nil, nil, failure
			}
		case kind == 'Z' && len(body) == 1:
			return rows, failure, nil
		case strings.IndexByte("12TCINSA", kind) < 0: // These are acknowledgements, and what a server may send at any time.
			return nil, nil, proto.Fatalf(proto.ProtocolViolation, "the server answered a query of the pooler's with a malformed or unexpected message of type %q", kind)
		}
	}
}

func texts(values [][]byte) []*string {
	row := make([]*string, len(values))
	for i, value := range values {
		if value != nil {
			row[i] = new(string(value))
		}
	}
	return row
}
