package admin

import (
	"fmt"
	"math"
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
	value any // value is nil for NULL.
}

func text(name, value string) cell {
	return cell{name, pgtype.TextOID, -1, validText(value)}
}

// optional is text that shows as NULL when empty.
func optional(name, value string) cell {
	return text(name, value).nullIf(value == "")
}

func null(name string, oid uint32) cell { return cell{name, oid, -1, nil} }

// integer stops at the limits of int4, since a driver refuses a value that outgrows its column.
func integer[N ~int | ~int64 | ~uint64](name string, value N) cell {
	return cell{name, pgtype.Int4OID, 4, int32(max(int64(min(value, math.MaxInt32)), math.MinInt32))}
}

func bigint(name string, value int64) cell { return cell{name, pgtype.Int8OID, 8, value} }

func numeric(name string, value uint64) cell { return cell{name, pgtype.NumericOID, -1, value} }

func flag(name string, value bool) cell {
	if value {
		return integer(name, 1)
	}
	return integer(name, 0)
}

func yesOrNo(name string, value bool) cell {
	if value {
		return text(name, "yes")
	}
	return text(name, "no")
}

func (c cell) nullIf(null bool) cell {
	if null {
		c.value = nil
	}
	return c
}

// validText makes s valid for client_encoding UTF8. Clients choose their own names, and one
// stray byte in them would make a driver refuse the whole result.
func validText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// rows is a snapshot whose cells are made only as they are sent.
type rows struct {
	count int
	at    func(int) []cell
}

// show makes the action whose result has a row for each row of a snapshot.
func show[Row any](snapshot func(Pooler) []Row, columns func(Row) []cell) action {
	var zero Row
	return action{header: columns(zero), rows: func(p Pooler) rows {
		taken := snapshot(p)
		return rows{len(taken), func(i int) []cell { return columns(taken[i]) }}
	}}
}

// list makes the action whose result has a row for each cell: its name, and its value under the
// name and type of the given column.
func list(key string, column cell, snapshot func(Pooler) []cell) action {
	return show(snapshot, func(item cell) []cell {
		return []cell{text(key, item.name), {column.name, column.oid, column.size, item.value}}
	})
}

func constant(only cell) action {
	row := []cell{only}
	return action{header: row, rows: func(Pooler) rows { return rows{1, func(int) []cell { return row }} }}
}

// formats are the result formats of a Bind: none for text, one for all columns, or one for each.
type formats []int16

func (f formats) of(column int) int16 {
	switch len(f) {
	case 0:
		return pgproto3.TextFormat
	case 1:
		return f[0]
	}
	return f[column]
}

func (f formats) describe(header []cell) pgproto3.Message {
	if header == nil {
		return &pgproto3.NoData{}
	}
	fields := make([]pgproto3.FieldDescription, len(header))
	for i, cell := range header {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cell.name), DataTypeOID: cell.oid, DataTypeSize: cell.size, TypeModifier: -1, Format: f.of(i),
		}
	}
	return &pgproto3.RowDescription{Fields: fields}
}

func (f formats) encode(types *pgtype.Map, row []cell) (*pgproto3.DataRow, error) {
	values := make([][]byte, len(row))
	for i, cell := range row {
		var err error
		// The buffer is not nil, or empty text would come out as NULL.
		values[i], err = types.Encode(cell.oid, f.of(i), cell.value, []byte{})
		if err != nil {
			return nil, fmt.Errorf("encode column %s: %w", cell.name, err)
		}
	}
	return &pgproto3.DataRow{Values: values}, nil
}
