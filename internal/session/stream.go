package session

import "pooler/internal/proto"

// stream is the unread end of a message that is handled as it arrives.
type stream struct {
	remaining int
	// passing is set if the bytes are passed on. Otherwise they are dropped.
	passing bool
}

// take consumes the part of data that belongs to the message.
func (st *stream) take(data []byte, out *proto.Output) []byte {
	part := data[:min(st.remaining, len(data))]
	st.remaining -= len(part)
	if st.passing {
		out.Forward(part)
	}
	return part
}

func (st *stream) midMessage() bool { return st.remaining > 0 && st.passing }
