package admin

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

func decode(kind byte, body []byte) (pgproto3.FrontendMessage, error) {
	var message pgproto3.FrontendMessage
	switch kind {
	case 'Q':
		message = new(pgproto3.Query)
	case 'P':
		message = new(pgproto3.Parse)
	case 'B':
		message = new(pgproto3.Bind)
	case 'D':
		message = new(pgproto3.Describe)
	case 'E':
		message = new(pgproto3.Execute)
	case 'C':
		message = new(pgproto3.Close)
	case 'S':
		message = new(pgproto3.Sync)
	case 'F':
		return new(pgproto3.FunctionCall), nil // refused whatever it holds
	case 'H', 'd', 'c', 'f':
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
