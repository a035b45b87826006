package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
)

// maxReplies bounds a pipeline's bookkeeping. So many replies overflow the server's buffer, so they need no Flush.
const maxReplies = 1 << 14

// reply is a request that the server has not finished answering.
type reply struct {
	request byte
	own     bool // the client did not ask for it, and sees only an error
	step    step
	// describes is set when the client's Describe is waiting on this: PostgreSQL sends the parameters before it
	// finds the fault.
	describes bool
	// lone is set when no request since the last ReadyForQuery has begun a command on the server.
	lone bool

	statement *statement
	previous  *statement // what the name meant before
	entry     *prepared.Entry
	shape     *prepared.Shape // where a description goes
	script    *script
	refusal   *proto.Error // takes the place of the server's error
}

// step says what a reply's outcome changes.
type step uint8

const (
	noStep         step = iota
	nameStep            // a name was given or closed
	entryStep           // an entry was parsed again
	evictStep           // an entry was closed
	aliasStep           // an alias was made
	unnamedStep         // the client replaced or closed its unnamed statement
	unnamedOwnStep      // the server's unnamed statement was made the client's
	learnStep           // a statement was described
	sequenceStep        // other clients' sequence values were discarded
	recallStep          // a Close stands in for a Describe that is answered from memory
)

// endsInReady reports whether the request is answered by ReadyForQuery, even after an error.
func (r *reply) endsInReady() bool {
	return r.request == proto.Sync || r.request == proto.Query || r.request == proto.FunctionCall
}

// queue is a ring of replies, oldest first.
type queue struct {
	ring           []reply // its length is a power of two
	pushed, popped uint64
}

func (q *queue) empty() bool     { return q.pushed == q.popped }
func (q *queue) len() int        { return int(q.pushed - q.popped) }
func (q *queue) at(i int) *reply { return &q.ring[(q.popped+uint64(i))&uint64(len(q.ring)-1)] }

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
