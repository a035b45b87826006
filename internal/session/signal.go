package session

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// Some drivers, such as Knex, cancel a query by calling pg_cancel_backend on another connection, with the process ID
// from the login. No server knows that number, and the call must not wait for a backend, so the pooler answers it.

const cancelFunction = "pg_cancel_backend"

var cancelCall = regexp.MustCompile(`^\s*(?i:select)\s+(?:pg_catalog\.)?` + cancelFunction + `\(\s*(\$1|\d+)\s*\)[\s;]*$`)

// Signal is a request that is nothing but such a call.
type Signal struct {
	PID     uint32
	request Request
	reply   []byte
}

// FindSignal looks at the request for which an unlinked session needs a backend.
func (s *Session) FindSignal(data []byte) *Signal {
	const longest = 128
	if !bytes.Contains(data[:min(len(data), longest)], []byte(cancelFunction)) || s.keyData != nil {
		return nil
	}
	r := s.outline(data)
	if _, otherRole := s.settings.Lookup(role); r.Size == 0 || r.named != nil || otherRole || s.settings.Get(sessionAuthorization) != "" {
		return nil
	}
	var text string
	var bind pgproto3.Bind
	var reply []pgproto3.Message
	column := pgproto3.FieldDescription{Name: []byte(cancelFunction), DataTypeOID: 16, DataTypeSize: 1, TypeModifier: -1}
	for rest := data[:r.Size]; len(rest) > 0; {
		f, _ := proto.Next(rest)
		rest = rest[f.Size:]
		switch f.Kind {
		case proto.Parse:
			_, sql, _, _ := cutParse(f.Body())
			text, reply = string(sql), append(reply, &pgproto3.ParseComplete{})
		case proto.Bind:
			if bind.Decode(f.Body()) != nil {
				return nil
			}
			reply = append(reply, &pgproto3.BindComplete{})
			if len(bind.ResultFormatCodes) > 0 {
				column.Format = bind.ResultFormatCodes[0]
			}
		case proto.Query:
			text = string(f.Body()[:len(f.Body())-1])
			fallthrough
		case proto.Describe:
			reply = append(reply, &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{column}})
		}
	}
	pid, ok := signalledPID(text, &bind)
	if !ok {
		return nil
	}
	yes := []byte{'t'}
	if column.Format == pgproto3.BinaryFormat {
		yes[0] = 1
	}
	reply = append(reply, &pgproto3.DataRow{Values: [][]byte{yes}}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")})
	return &Signal{PID: pid, request: r, reply: proto.Append(nil, reply...)}
}

func signalledPID(text string, bind *pgproto3.Bind) (uint32, bool) {
	match := cancelCall.FindStringSubmatch(text)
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

// BeginSignal holds the session's requests back until EndSignal.
func (s *Session) BeginSignal() { s.riding, s.wantsBackend = true, false }

// EndSignal answers the call, which is at the start of data, and returns the bytes consumed.
func (s *Session) EndSignal(signal *Signal, data []byte, plan *Plan) int {
	s.parsed = true
	s.completeUnlinked(signal.request, data, plan)
	plan.ToClient.Copy(signal.reply)
	s.deliverNotifications(plan)
	plan.ToClient.Ready(proto.Idle)
	return signal.request.Size
}
