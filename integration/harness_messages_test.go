package integration

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// message is one or more encoded messages of a client.
type message = []byte

const (
	int8OID    = 20
	int4OID    = 23
	textOID    = 25
	numericOID = 1700
)

func encode(m pgproto3.Message) message {
	encoded, err := m.Encode(nil)
	if err != nil {
		panic(err)
	}
	return encoded
}

func query(sql string) message { return encode(&pgproto3.Query{String: sql}) }

func parse(name, sql string, types ...uint32) message {
	return encode(&pgproto3.Parse{Name: name, Query: sql, ParameterOIDs: types})
}

func bind(portal, statement string, values ...string) message {
	return encode(&pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement, Parameters: asBytes(values)})
}

func execute(portal string, maxRows uint32) message {
	return encode(&pgproto3.Execute{Portal: portal, MaxRows: maxRows})
}

// run binds and executes a prepared statement.
func run(statement string, values ...string) message {
	return slices.Concat(bind("", statement, values...), execute("", 0))
}

// oneShot parses, binds and executes the unnamed statement.
func oneShot(sql string, values ...string) message {
	return slices.Concat(parse("", sql), run("", values...))
}

// protocols has each way to run one statement, errors or not.
func protocols() map[string]func(c *client, sql string) replies {
	return map[string]func(*client, string) replies{
		"simple":   func(c *client, sql string) replies { return c.query(sql) },
		"extended": func(c *client, sql string) replies { return c.batch(oneShot(sql)) },
	}
}

func call(function uint32, arguments ...string) message {
	return encode(&pgproto3.FunctionCall{Function: function, Arguments: asBytes(arguments)})
}

func describe(name string) message { return encode(&pgproto3.Describe{ObjectType: 'S', Name: name}) }
func describePortal(name string) message {
	return encode(&pgproto3.Describe{ObjectType: 'P', Name: name})
}
func closeStatement(name string) message { return encode(&pgproto3.Close{ObjectType: 'S', Name: name}) }
func closePortal(name string) message    { return encode(&pgproto3.Close{ObjectType: 'P', Name: name}) }
func copyData(text string) message       { return encode(&pgproto3.CopyData{Data: []byte(text)}) }
func copyDone() message                  { return encode(&pgproto3.CopyDone{}) }
func copyFail() message                  { return encode(&pgproto3.CopyFail{Message: "the source dried up"}) }
func syncMessage() message               { return encode(&pgproto3.Sync{}) }
func flush() message                     { return encode(&pgproto3.Flush{}) }
func terminate() message                 { return encode(&pgproto3.Terminate{}) }

func passwordMessage(text string) message { return encode(&pgproto3.PasswordMessage{Password: text}) }

func asBytes(values []string) (out [][]byte) {
	for _, value := range values {
		out = append(out, []byte(value))
	}
	return out
}

// reply is one message of the server or the pooler.
type reply struct {
	kind byte
	body []byte
}

func decode[T any, P interface {
	*T
	Decode([]byte) error
}](r reply) (decoded T) {
	if err := P(&decoded).Decode(r.body); err != nil {
		panic(fmt.Sprintf("malformed reply %c %q: %v", r.kind, r.body, err))
	}
	return decoded
}

// String keeps what must be the same with and without the pooler.
func (r reply) String() string {
	switch {
	case r.kind == 'E' || r.kind == 'N':
		e := decode[pgproto3.ErrorResponse](r)
		return fmt.Sprintf("%c %s %s %s", r.kind, e.Severity, e.Code, e.Message)
	case r.kind == 'T':
		text := "T"
		for _, field := range decode[pgproto3.RowDescription](r).Fields {
			text += fmt.Sprintf(" %s:%d", field.Name, field.DataTypeOID)
		}
		return text
	case r.kind == 'A':
		n := decode[pgproto3.NotificationResponse](r)
		return fmt.Sprintf("A %q %q", n.Channel, n.Payload)
	case len(r.body) > 200:
		return fmt.Sprintf("%c %d bytes, SHA-256 %x", r.kind, len(r.body), sha256.Sum256(r.body))
	}
	return fmt.Sprintf("%c %q", r.kind, r.body)
}

type (
	replies []reply
	row     map[string]string
)

func (rs replies) ofKind(kind byte) replies {
	return slices.DeleteFunc(slices.Clone(rs), func(r reply) bool { return r.kind != kind })
}

// failure returns the first error, which is empty if there was none.
func (rs replies) failure() pgproto3.ErrorResponse {
	if failures := rs.ofKind('E'); len(failures) > 0 {
		return decode[pgproto3.ErrorResponse](failures[0])
	}
	return pgproto3.ErrorResponse{}
}

// value returns the first column of the last row. Without a row it returns what came instead.
func (rs replies) value() string {
	rows := rs.ofKind('D')
	if len(rows) == 0 {
		return fmt.Sprintf("no row in %v", rs)
	}
	return string(decode[pgproto3.DataRow](rows[len(rows)-1]).Values[0])
}

func (rs replies) rows() (rows []row) {
	var fields []pgproto3.FieldDescription
	for _, r := range rs {
		switch r.kind {
		case 'T':
			fields = decode[pgproto3.RowDescription](r).Fields
		case 'D':
			values := row{}
			for i, value := range decode[pgproto3.DataRow](r).Values {
				values[string(fields[i].Name)] = string(value)
			}
			rows = append(rows, values)
		}
	}
	return rows
}
