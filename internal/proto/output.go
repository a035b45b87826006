package proto

import "encoding/binary"

// maxKeptOutput is the largest buffer that an Output keeps for its next use.
const maxKeptOutput = 256 << 10

// Output collects the bytes for one write. Forwarded bytes are not copied while they are one unbroken run,
// so they must stay valid until Reset.
type Output struct {
	own []byte
	run []byte // run is forwarded bytes that follow own and have not been copied.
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
	o.own = append(o.own, o.run...)
	o.run = nil
}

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
		o.own = append(o.own, part...)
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
func (o *Output) Len() int { return len(o.own) + len(o.run) }

// Bytes returns everything collected. It is valid until the next call of any method.
func (o *Output) Bytes() []byte {
	if len(o.own) == 0 {
		return o.run
	}
	o.copyRun()
	return o.own
}

// Reset empties the Output.
func (o *Output) Reset() {
	o.own, o.run = o.own[:0], nil
	if cap(o.own) > maxKeptOutput {
		o.own = nil
	}
}
