package proto

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func encodedBody(message pgproto3.Message) []byte { return Append(nil, message)[HeaderSize:] }

func TestCutStringNeedsItsTerminator(t *testing.T) {
	for data, want := range map[string][2]string{"a\x00b\x00": {"a", "b\x00"}, "\x00": {"", ""}} {
		if text, rest, ok := CutString([]byte(data)); !ok || string(text) != want[0] || string(rest) != want[1] {
			t.Errorf("%q: got %q, %q, %v", data, text, rest, ok)
		}
	}
	if _, _, ok := CutString([]byte("a")); ok {
		t.Error("cut an unfinished string")
	}
}

func TestValuesYieldsOnlyWholeValuesAndTellsNullFromEmpty(t *testing.T) {
	want := [][]byte{[]byte("one"), nil, {}, []byte("\x00four")}
	row := encodedBody(&pgproto3.DataRow{Values: want})
	// The extra bytes would read as a fifth value.
	data := append(bytes.Clone(row), 0, 0, 0, 0)
	for n := range len(data) + 1 {
		whole := 0
		for whole < len(want) && len(encodedBody(&pgproto3.DataRow{Values: want[:whole+1]})) <= n {
			whole++
		}
		got := [][]byte{}
		for _, value := range Values(data[:n:n]) {
			got = append(got, value)
		}
		if !reflect.DeepEqual(got, want[:whole]) {
			t.Errorf("%d bytes: got %q, want %q", n, got, want[:whole])
		}
	}
}

func TestParameterFindsEachValueAndItsFormat(t *testing.T) {
	values := [][]byte{[]byte("one"), nil, []byte("three")}
	for _, c := range []struct {
		formats []int16
		binary  [3]bool
	}{
		{nil, [3]bool{}},
		{[]int16{0}, [3]bool{}},
		{[]int16{1}, [3]bool{true, true, true}},
		{[]int16{1, 0, 1}, [3]bool{true, false, true}},
		{[]int16{0, 1}, [3]bool{false, true, false}}, // too few, which is the server's to refuse
	} {
		tail := encodedBody(&pgproto3.Bind{ParameterFormatCodes: c.formats, Parameters: values})[2:]
		for i, want := range values {
			if got, isBinary, ok := Parameter(tail, i+1); !ok || !reflect.DeepEqual(got, want) || isBinary != c.binary[i] {
				t.Errorf("formats %v, $%d: got %q, %v, %v", c.formats, i+1, got, isBinary, ok)
			}
		}
		for _, n := range []int{0, -1, 4, math.MaxInt} {
			if _, _, ok := Parameter(tail, n); ok {
				t.Errorf("formats %v: found $%d", c.formats, n)
			}
		}
		for n := range len(tail) - 2 { // the count of result formats is not needed
			if _, _, ok := Parameter(tail[:n:n], 3); ok {
				t.Errorf("formats %v: found $3 in %d bytes", c.formats, n)
			}
		}
	}
}

func TestColumnsDifferByNameTypeAndModifierAlone(t *testing.T) {
	type field = pgproto3.FieldDescription
	describe := func(second field) []byte {
		return encodedBody(&pgproto3.RowDescription{Fields: []field{{Name: []byte("id"), DataTypeOID: 23}, second}})
	}
	name := []byte("n")
	base := describe(field{Name: name})
	want := AppendColumns(nil, base)
	for _, c := range []struct {
		second field
		same   bool
	}{
		{field{Name: name, TableOID: math.MaxUint32, TableAttributeNumber: math.MaxUint16, Format: -1}, true},
		{field{Name: []byte("m")}, false},
		{field{Name: name, DataTypeOID: 1 << 24}, false},
		{field{Name: name, TypeModifier: 1}, false},
	} {
		if bytes.Equal(AppendColumns(nil, describe(c.second)), want) != c.same {
			t.Errorf("%+v: sameness is not %v", c.second, c.same)
		}
	}
	if len(AppendColumns(nil, encodedBody(&pgproto3.RowDescription{}))) == 0 {
		t.Error("a result without columns looks like no result")
	}
	for n := range base {
		got, kept := bytes.CutPrefix(AppendColumns([]byte("dst"), base[:n:n]), []byte("dst"))
		if !kept || !bytes.HasPrefix(want, got) || len(got) == len(want) {
			t.Errorf("%d bytes: got %q", n, got)
		}
	}
}
