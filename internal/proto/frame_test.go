package proto

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestKindsMatchTheEncodedMessages(t *testing.T) {
	requests := map[byte]pgproto3.Message{
		Bind: &pgproto3.Bind{}, Close: &pgproto3.Close{}, CopyFail: &pgproto3.CopyFail{},
		Describe: &pgproto3.Describe{}, Execute: &pgproto3.Execute{}, Flush: &pgproto3.Flush{},
		FunctionCall: &pgproto3.FunctionCall{}, Parse: &pgproto3.Parse{}, Query: &pgproto3.Query{},
		Sync: &pgproto3.Sync{}, Terminate: &pgproto3.Terminate{},
		CopyData: &pgproto3.CopyData{}, CopyDone: &pgproto3.CopyDone{},
	}
	responses := map[byte]pgproto3.Message{
		BindComplete: &pgproto3.BindComplete{}, CloseComplete: &pgproto3.CloseComplete{},
		CommandComplete: &pgproto3.CommandComplete{}, CopyBothResponse: &pgproto3.CopyBothResponse{},
		CopyInResponse: &pgproto3.CopyInResponse{}, CopyOutResponse: &pgproto3.CopyOutResponse{},
		DataRow: &pgproto3.DataRow{}, EmptyQueryResponse: &pgproto3.EmptyQueryResponse{},
		ErrorResponse: &pgproto3.ErrorResponse{}, FunctionCallResponse: &pgproto3.FunctionCallResponse{},
		NoData: &pgproto3.NoData{}, NoticeResponse: &pgproto3.NoticeResponse{},
		NotificationResponse: &pgproto3.NotificationResponse{}, ParameterDescription: &pgproto3.ParameterDescription{},
		ParameterStatus: &pgproto3.ParameterStatus{}, ParseComplete: &pgproto3.ParseComplete{},
		PortalSuspended: &pgproto3.PortalSuspended{}, ReadyForQuery: &pgproto3.ReadyForQuery{},
		RowDescription: &pgproto3.RowDescription{},
	}
	for _, messages := range []map[byte]pgproto3.Message{requests, responses} {
		for kind, message := range messages {
			if f, ok := Next(Append(nil, message)); !ok || f.Kind != kind || !f.Whole() {
				t.Errorf("%T: got %+v, want kind %c", message, f, kind)
			}
		}
	}
	for kind := range 256 {
		refusal := Frame{Kind: byte(kind), Size: HeaderSize}.CheckRequest(0)
		if (refusal == nil) != (requests[byte(kind)] != nil) {
			t.Errorf("request %q: got %v", byte(kind), refusal)
		}
	}
}

func TestNextFramesWhateverHasArrivedAndNoMore(t *testing.T) {
	first := Append(nil, &pgproto3.Query{String: "select 1"})
	data := Append(bytes.Clone(first), &pgproto3.Sync{})
	for n := range len(data) + 1 {
		f, ok := Next(data[:n])
		if ok != (n >= HeaderSize) {
			t.Fatalf("%d bytes: framed is %v", n, ok)
		}
		want := first[:min(n, len(first))]
		if ok && (f.Size != len(first) || f.Whole() != (n >= len(first)) ||
			!bytes.Equal(f.Bytes, want) || !bytes.Equal(f.Body(), want[HeaderSize:])) {
			t.Errorf("%d bytes: got %+v", n, f)
		}
	}
}

func TestCheckRequestHoldsLengthsToTheirLimits(t *testing.T) {
	for _, c := range []struct {
		kind    byte
		length  uint32
		maxSize int
		code    string
	}{
		{Sync, 0, 0, ProtocolViolation},
		{Sync, 3, 0, ProtocolViolation},
		{Sync, 4, 0, ""},
		{Execute, 10000, 0, ""},
		{Execute, 10001, 0, ProtocolViolation},
		{CopyFail, 10001, 0, ProtocolViolation},
		{Bind, 10001, 0, ""},
		{CopyData, 10001, 0, ""},
		{FunctionCall, 10001, 0, ""},
		{Parse, 10001, 0, ""},
		{Query, 1<<30 - 2, 0, ""},
		{Query, 1<<30 - 1, 0, ProtocolViolation},
		{Query, 1<<31 - 1, 0, ProtocolViolation},
		{Query, 1 << 31, 0, ProtocolViolation},
		{Query, 1<<32 - 1, 0, ProtocolViolation},
		{Query, 99, 100, ""},
		{Query, 100, 100, ProgramLimitExceeded},
	} {
		f, _ := Next(binary.BigEndian.AppendUint32([]byte{c.kind}, c.length))
		refusal := f.CheckRequest(c.maxSize)
		if (refusal == nil) != (c.code == "") || refusal != nil && (refusal.Code != c.code || !refusal.IsFatal()) {
			t.Errorf("%+v: got %v", c, refusal)
		}
		if f.Whole() != (c.length == 4) || len(f.Body()) != 0 {
			t.Errorf("%+v: the header alone is framed as %+v", c, f)
		}
	}
}
