package backend

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

func FuzzAReplyGivesRowsOnlyOnceItIsComplete(f *testing.F) {
	f.Add(proto.Append(nil, &pgproto3.DataRow{Values: [][]byte{[]byte("a"), nil}}, &pgproto3.ErrorResponse{Code: "42000"}, &pgproto3.ReadyForQuery{TxStatus: 'I'}))
	f.Fuzz(func(t *testing.T, reply []byte) {
		rows, _, err := readReply(proto.NewExactHandshake(bytes.NewBuffer(reply)))
		if err != nil && rows != nil || err == nil && !bytes.Contains(reply, []byte("Z\x00\x00\x00\x05")) {
			t.Fatalf("%d rows, %v", len(rows), err)
		}
	})
}
