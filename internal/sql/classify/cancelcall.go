package classify

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

const cancelFunction = "pg_cancel_backend"

var cancelText = regexp.MustCompile(`^\s*(?i:select)\s+(?:pg_catalog\.)?` + cancelFunction + `\(\s*(\$1|\d+)\s*\)[\s;]*$`)

// CancelCall is a request that only calls pg_cancel_backend. Some drivers, such as Knex, cancel a query that way, with
// the process ID from the login. No server knows that number, so the pooler answers the call.
type CancelCall struct {
	Request
	PID uint32
	// Reply is what PostgreSQL would send before ReadyForQuery.
	Reply []byte
}

// ReadCancelCall returns the call at the start of data, or nil.
func ReadCancelCall(data []byte, maxPacketSize int, options sqlscan.Options) *CancelCall {
	const longest = 128
	if !bytes.Contains(data[:min(len(data), longest)], []byte(cancelFunction)) {
		return nil
	}
	request, statement := Read(data, maxPacketSize, options)
	if request.Size == 0 || len(statement) > 0 {
		return nil
	}
	var text []byte
	var bind pgproto3.Bind
	var reply []pgproto3.Message
	column := pgproto3.FieldDescription{Name: []byte(cancelFunction), DataTypeOID: 16, DataTypeSize: 1, TypeModifier: -1}
	for rest := data[:request.Size]; len(rest) > 0; {
		f, _ := proto.Next(rest)
		rest = rest[f.Size:]
		switch f.Kind {
		case proto.Query:
			text, _, _ = proto.CutString(f.Body())
		case proto.Parse:
			_, text, _, _ = proto.CutParse(f.Body())
			reply = append(reply, &pgproto3.ParseComplete{})
		case proto.Bind:
			if bind.Decode(f.Body()) != nil {
				return nil
			}
			reply = append(reply, &pgproto3.BindComplete{})
			if len(bind.ResultFormatCodes) > 0 {
				column.Format = bind.ResultFormatCodes[0]
			}
		}
	}
	pid, ok := canceledPID(string(text), &bind)
	if !ok {
		return nil
	}
	if request.Simple || request.Describes {
		reply = append(reply, &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{column}})
	}
	yes := []byte{'t'}
	if column.Format == pgproto3.BinaryFormat {
		yes[0] = 1
	}
	reply = append(reply, &pgproto3.DataRow{Values: [][]byte{yes}}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")})
	return &CancelCall{Request: request, PID: pid, Reply: proto.Append(nil, reply...)}
}

func canceledPID(text string, bind *pgproto3.Bind) (uint32, bool) {
	match := cancelText.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	argument := match[1]
	if argument == "$1" && len(bind.Parameters) == 1 {
		value := bind.Parameters[0]
		if len(bind.ParameterFormatCodes) == 1 && bind.ParameterFormatCodes[0] == pgproto3.BinaryFormat && len(value) == 4 {
			return binary.BigEndian.Uint32(value), true
		}
		argument = string(value)
	}
	pid, err := strconv.ParseUint(argument, 10, 31)
	return uint32(pid), err == nil
}
