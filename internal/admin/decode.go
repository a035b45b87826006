package admin

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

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
