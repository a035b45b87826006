package admin

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// A cell is one value with its column's name and type. A result is declared as one function from
// a snapshot row to cells, so its header and its rows cannot disagree.
type cell struct {
	name  string
	oid   uint32
	size  int16
	value []byte // nil for NULL
}

func text(name, value string) cell {
	return cell{name, pgtype.TextOID, -1, []byte(validText(value))}
}

// optional is text that shows as NULL when empty.
func optional(name, value string) cell {
	return text(name, value).nullIf(value == "")
}

func integer[N ~int | ~int64 | ~uint64](name string, value N) cell {
	return cell{name, pgtype.Int4OID, 4, strconv.AppendInt(nil, int64(value), 10)}
}

func flag(name string, value bool) cell {
	if value {
		return integer(name, 1)
	}
	return integer(name, 0)
}

func numeric(name string, value uint64) cell {
	return cell{name, pgtype.NumericOID, -1, strconv.AppendUint(nil, value, 10)}
}

func (c cell) nullIf(null bool) cell {
	if null {
		c.value = nil
	}
	return c
}

// validText keeps the promise of client_encoding UTF8. Clients choose their own names, and one
// stray byte in them would make a driver refuse the whole result.
func validText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// rowsPerFlush bounds the encoded rows held for a long result.
const rowsPerFlush = 256

// show makes the action that sends a snapshot as a result.
func show[Row any](snapshot func(Pooler) []Row, columns func(Row) []cell) action {
	return func(_ context.Context, c *console, _ string) error {
		var zero Row
		c.wire.Queue(describe(columns(zero)))
		var message pgproto3.DataRow
		for i, row := range snapshot(c.pooler) {
			message.Values = message.Values[:0]
			for _, cell := range columns(row) {
				message.Values = append(message.Values, cell.value)
			}
			c.wire.Queue(&message)
			if (i+1)%rowsPerFlush == 0 {
				if err := c.wire.Flush(); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func describe(cells []cell) *pgproto3.RowDescription {
	fields := make([]pgproto3.FieldDescription, len(cells))
	for i, cell := range cells {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cell.name), DataTypeOID: cell.oid, DataTypeSize: cell.size, TypeModifier: -1,
		}
	}
	return &pgproto3.RowDescription{Fields: fields}
}
