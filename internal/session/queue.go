package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/normalize"
)

// maxReplies bounds a pipeline's bookkeeping. So many replies overflow the server's buffer, so they need no Flush.
const maxReplies = 1 << 14

// reply is what the server owes for one request.
type reply struct {
	request byte
	// own is set if the client did not ask for the reply, and sees only an error.
	own bool
	// lone is set if no request since the last ReadyForQuery has begun a command on the server.
	lone bool
	// discardsSequences and listens say what is assumed of our own request, and must be undone if it does not run.
	discardsSequences, listens bool
	// ahead is set if our request goes ahead of the client's with no Sync between, and begins if it is the deferred BEGIN.
	ahead, begins bool
	// early is set if it is a probe that follows the client's request in the same write.
	early bool
	// fingerprint is that of the statement which this reply completes, or 0 if it is not known.
	fingerprint uint64
	// statement is the client's, until that has run or failed.
	statement normalize.Result

	pending prepared.Pending
	script  *script
	// refusal takes the place of the server's error.
	refusal *proto.Error
}

// endsInReady reports whether the request is answered by ReadyForQuery, even after an error.
func (r *reply) endsInReady() bool {
	return r.request == proto.Sync || r.request == proto.Query || r.request == proto.FunctionCall
}

// queue is a ring of replies, oldest first.
type queue struct {
	// ring has a length that is a power of two.
	ring           []reply
	pushed, popped uint64
}

func (q *queue) empty() bool     { return q.pushed == q.popped }
func (q *queue) len() int        { return int(q.pushed - q.popped) }
func (q *queue) at(i int) *reply { return &q.ring[(q.popped+uint64(i))&uint64(len(q.ring)-1)] }

func (q *queue) newest() *reply { return q.at(q.len() - 1) }

// push returns the new reply, which is valid until the next push.
func (q *queue) push(request byte) *reply {
	if q.len() == len(q.ring) {
		grown := queue{ring: make([]reply, max(2*len(q.ring), 16)), popped: q.popped}
		for i := range q.len() {
			*grown.at(i) = *q.at(i)
		}
		q.ring = grown.ring
	}
	r := q.at(q.len())
	q.pushed++
	r.request = request
	return r
}

func (q *queue) pop() {
	const keptReplies = 1024
	*q.at(0) = reply{}
	q.popped++
	if q.empty() && len(q.ring) > keptReplies {
		q.ring = nil
	}
}
