package proto

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// maxKeptOutput is the largest buffer that an Output keeps for its next use.
const maxKeptOutput = 256 << 10

// maxCopied is the size over which a text or a run becomes a piece of its own, and is not copied.
const maxCopied = 1 << 20

// Output collects the bytes for one write. Forwarded bytes are not copied while they are one unbroken run,
// so they must stay valid until Reset.
type Output struct {
	pieces [][]byte // pieces come before own. There are none unless something is over maxCopied.
	own    []byte
	run    []byte // run is forwarded bytes that follow own and have not been copied.
}

// Forward adds bytes that were received.
func (o *Output) Forward(data []byte) {
	if n := len(o.run); len(data) > 0 && cap(o.run) >= n+len(data) && &o.run[:n+1][n] == &data[0] {
		o.run = o.run[:n+len(data)]
		return
	}
	o.copyRun()
	o.run = data
}

func (o *Output) copyRun() {
	o.add(o.run)
	o.run = nil
}

func (o *Output) add(data []byte) {
	if len(data) > maxCopied {
		o.pieces, o.own = append(o.pieces, o.own, data), nil
	} else {
		o.own = append(o.own, data...)
	}
}

// ReadOnlyBytes returns the bytes of a text that may be too large to copy.
func ReadOnlyBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// BorrowedText returns bytes as a text, which is valid only until they change.
func BorrowedText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Header begins a message whose body of the given size is added next.
func (o *Output) Header(kind byte, bodySize int) {
	o.copyRun()
	o.own = binary.BigEndian.AppendUint32(append(o.own, kind), uint32(bodySize+4))
}

// Text adds a copy of text.
func (o *Output) Text(text string) {
	o.copyRun()
	o.own = append(o.own, text...)
}

// Copy adds a copy of data.
func (o *Output) Copy(data []byte) {
	o.copyRun()
	o.own = append(o.own, data...)
}

// Message adds a message whose body is the parts, with nothing between them.
func (o *Output) Message(kind byte, parts ...string) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	o.Header(kind, size)
	for _, part := range parts {
		o.add(ReadOnlyBytes(part))
	}
}

// Ready adds a ReadyForQuery.
func (o *Output) Ready(status byte) {
	o.Header(ReadyForQuery, 1)
	o.own = append(o.own, status)
}

// Error adds an ErrorResponse.
func (o *Output) Error(err *Error) {
	o.copyRun()
	o.own = err.Append(o.own)
}

// Len counts the bytes collected.
func (o *Output) Len() int {
	size := len(o.own) + len(o.run)
	for _, piece := range o.pieces {
		size += len(piece)
	}
	return size
}

// Bytes returns everything collected. It is valid until the next call of any method.
func (o *Output) Bytes() []byte {
	if len(o.own) == 0 && o.pieces == nil {
		return o.run
	}
	o.copyRun()
	if o.pieces != nil {
		o.own, o.pieces = slices.Concat(append(o.pieces, o.own)...), nil
	}
	return o.own
}

// Sender takes the bytes of an Output.
type Sender interface{ Send(data []byte) }

// SendTo passes everything collected on, with no copy of what is large. Usually that is one call.
func (o *Output) SendTo(to Sender) {
	if len(o.own) > 0 || o.pieces != nil {
		o.copyRun()
	}
	for _, piece := range o.pieces {
		to.Send(piece)
	}
	o.pieces = nil
	to.Send(o.Bytes())
}

// Reset empties the Output.
func (o *Output) Reset() {
	o.pieces, o.own, o.run = nil, o.own[:0], nil
	if cap(o.own) > maxKeptOutput {
		o.own = nil
	}
}
