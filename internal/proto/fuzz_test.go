package proto

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func FuzzAParameterIsWhatTheLibraryDecodes(f *testing.F) {
	f.Add(encodedBody(&pgproto3.Bind{ParameterFormatCodes: []int16{0, 1, 0}, Parameters: [][]byte{[]byte("a"), {1}, nil}})[2:], uint8(2))
	f.Fuzz(func(t *testing.T, tail []byte, n uint8) {
		value, _, ok := Parameter(tail, int(n))
		var bind pgproto3.Bind
		if ok && bind.Decode(append([]byte{0, 0}, tail...)) == nil && !bytes.Equal(value, bind.Parameters[n-1]) {
			t.Fatalf("read %q from %q", value, bind.Parameters)
		}
	})
}
