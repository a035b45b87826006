package proto

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestOutputEncodesAsPgproto3Does(t *testing.T) {
	var o Output
	o.Message(ParseComplete)
	o.Message(ParameterStatus, "TimeZone", "\x00", "UTC\x00")
	o.Header(CopyData, 6)
	o.Text("ab")
	o.Forward([]byte("cd"))
	o.Copy([]byte("ef"))
	o.Error(Errorf(SyntaxError, "bad"))
	o.Ready(Failed)
	want := Append(nil,
		&pgproto3.ParseComplete{},
		&pgproto3.ParameterStatus{Name: "TimeZone", Value: "UTC"},
		&pgproto3.CopyData{Data: []byte("abcdef")},
		&pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "42601", Message: "bad"},
		&pgproto3.ReadyForQuery{TxStatus: 'E'})
	if got := o.Bytes(); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOutputDoesNotCopyAnUnbrokenRun(t *testing.T) {
	var o Output
	o.Text("earlier")
	o.Reset()
	data := []byte("0123456789")
	o.Forward(data[1:4])
	o.Forward(data[4:])
	if got := o.Bytes(); string(got) != "123456789" || &got[0] != &data[1] {
		t.Errorf("%q is wrong or a copy", got)
	}
}

func TestOutputKeepsOrderAndNeverWritesToReceivedBytes(t *testing.T) {
	const text = "the bytes that were received, in one buffer"
	random, received := rand.New(rand.NewPCG(1, 2)), []byte(text)
	var o Output
	var want []byte
	at := 0
	for step := range 5000 {
		if random.IntN(4) == 0 {
			at = random.IntN(len(text))
		}
		piece := received[at:min(at+random.IntN(6), len(text))]
		at += len(piece)
		switch random.IntN(12) {
		case 0:
			if !bytes.Equal(o.Bytes(), want) {
				t.Fatalf("step %d: got %q, want %q", step, o.Bytes(), want)
			}
			o.Reset()
			want = nil
		case 1:
			scratch := []byte("copy")
			o.Copy(scratch)
			clear(scratch)
			want = append(want, "copy"...)
		case 2:
			o.Text("text")
			want = append(want, "text"...)
		case 3:
			o.Ready(Idle)
			want = Append(want, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		case 4:
			o.Error(Errorf(SyntaxError, "bad"))
			want = Errorf(SyntaxError, "bad").Append(want)
		default:
			o.Forward(piece)
			want = append(want, piece...)
		}
		if o.Len() != len(want) || string(received) != text {
			t.Fatalf("step %d: Len is %d, want %d; the received bytes are %q", step, o.Len(), len(want), received)
		}
	}
}

func TestOutputReusesASmallBufferAndDropsALargeOne(t *testing.T) {
	var o Output
	data := make([]byte, maxKeptOutput+1)
	allocations := testing.AllocsPerRun(100, func() {
		o.Forward(data[:100])
		o.Message(Query, "select 1", "\x00")
		o.Reset()
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each use", allocations)
	}
	o.Copy(data)
	o.Reset()
	if cap(o.own) > maxKeptOutput {
		t.Errorf("kept %d bytes", cap(o.own))
	}
}
