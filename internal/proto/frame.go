package proto

import "encoding/binary"

// Messages from a client.
const (
	Bind         = 'B'
	Close        = 'C'
	CopyFail     = 'f'
	Describe     = 'D'
	Execute      = 'E'
	Flush        = 'H'
	FunctionCall = 'F'
	Parse        = 'P'
	Query        = 'Q'
	Sync         = 'S'
	Terminate    = 'X'
)

// Messages from either side.
const (
	CopyData = 'd'
	CopyDone = 'c'
)

// Messages from a server.
const (
	BindComplete         = '2'
	CloseComplete        = '3'
	CommandComplete      = 'C'
	CopyBothResponse     = 'W'
	CopyInResponse       = 'G'
	CopyOutResponse      = 'H'
	DataRow              = 'D'
	EmptyQueryResponse   = 'I'
	ErrorResponse        = 'E'
	FunctionCallResponse = 'V'
	NoData               = 'n'
	NoticeResponse       = 'N'
	NotificationResponse = 'A'
	ParameterDescription = 't'
	ParameterStatus      = 'S'
	ParseComplete        = '1'
	PortalSuspended      = 's'
	ReadyForQuery        = 'Z'
	RowDescription       = 'T'
)

// What a Describe or Close refers to.
const (
	Statement = 'S'
	Portal    = 'P'
)

// Transaction statuses in ReadyForQuery.
const (
	Idle          = 'I'
	InTransaction = 'T'
	Failed        = 'E'
)

// HeaderSize covers a message's type and length.
const HeaderSize = 5

// PostgreSQL's own limits on a client's messages.
const (
	SmallMessage = 10000
	largeMessage = 1<<30 - 2
)

// Frame is one message, of which only the beginning may have arrived.
type Frame struct {
	Kind  byte
	Size  int    // Size is the length of the whole message, with its header.
	Bytes []byte // Bytes is what has arrived, from the header on.
}

// Next frames the message at the start of data, if its header has arrived. The length is not yet checked.
func Next(data []byte) (Frame, bool) {
	if len(data) < HeaderSize {
		return Frame{}, false
	}
	size := 1 + int(int32(binary.BigEndian.Uint32(data[1:])))
	return Frame{Kind: data[0], Size: size, Bytes: data[:min(max(size, HeaderSize), len(data))]}, true
}

// Whole reports whether all of the message has arrived.
func (f Frame) Whole() bool { return len(f.Bytes) == f.Size }

// Body is what has arrived after the header.
func (f Frame) Body() []byte { return f.Bytes[HeaderSize:] }

// CheckRequest refuses a message that PostgreSQL would not read from a client, or that is over maxSize.
func (f Frame) CheckRequest(maxSize int) *Error {
	limit := SmallMessage
	switch f.Kind {
	case Bind, CopyData, FunctionCall, Parse, Query:
		limit = largeMessage
	case Close, CopyDone, CopyFail, Describe, Execute, Flush, Sync, Terminate:
	default:
		return Fatalf(ProtocolViolation, "invalid frontend message type %d", f.Kind)
	}
	if f.Size < HeaderSize || f.Size-1 > limit {
		return Fatalf(ProtocolViolation, "invalid message length")
	}
	if maxSize > 0 && f.Size > maxSize {
		return Fatalf(ProgramLimitExceeded, "a message of %d bytes is over max_packet_size", f.Size)
	}
	return nil
}
