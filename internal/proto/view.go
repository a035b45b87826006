package proto

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// CutString splits data after its first null-terminated string.
func CutString(data []byte) (text, rest []byte, ok bool) {
	end := bytes.IndexByte(data, 0)
	if end < 0 {
		return nil, nil, false
	}
	return data[:end], data[end+1:], true
}

// Values yields a counted list of values, as in a DataRow. NULL is nil. It stops where the list is malformed.
func Values(list []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if len(list) < 2 {
			return
		}
		count, rest := int(binary.BigEndian.Uint16(list)), list[2:]
		for i := 0; i < count && len(rest) >= 4; i++ {
			size := int(int32(binary.BigEndian.Uint32(rest)))
			rest = rest[4:]
			if size > len(rest) {
				return
			}
			var value []byte
			if size >= 0 {
				value, rest = rest[:size], rest[size:]
			}
			if !yield(i, value) {
				return
			}
		}
	}
}

// Parameter returns the value of $n from the part of a Bind that follows the names, and whether it is binary.
func Parameter(tail []byte, n int) (value []byte, isBinary, ok bool) {
	if len(tail) < 2 {
		return nil, false, false
	}
	end := 2 + 2*int(binary.BigEndian.Uint16(tail))
	if len(tail) < end {
		return nil, false, false
	}
	formats := tail[2:end]
	for i, value := range Values(tail[end:]) {
		if i == n-1 {
			if len(formats) > 2 {
				formats = formats[min(2*i, len(formats)):]
			}
			return value, len(formats) >= 2 && formats[1] == 1, true
		}
	}
	return nil, false, false
}

// AppendColumns adds the part of a RowDescription that PostgreSQL holds fixed for a prepared statement:
// each column's name, type and type modifier.
func AppendColumns(dst, rowDescription []byte) []byte {
	const origin, fixed = 6, 18 // These are the bytes of the table and column numbers, and of all fields after a name.
	count := min(2, len(rowDescription))
	dst = append(dst, rowDescription[:count]...)
	rest := rowDescription[count:]
	for {
		name, fields, ok := CutString(rest)
		if !ok || len(fields) < fixed {
			return dst
		}
		dst = append(append(append(dst, name...), 0), fields[origin:fixed-2]...)
		rest = fields[fixed:]
	}
}
