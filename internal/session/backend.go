package session

import (
	"cmp"
	"fmt"

	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/normalize"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Backend is one server connection's side of the protocol. It belongs to the session that it is linked to.
type Backend struct {
	pid uint32
	// ClientPID is the process ID that the linked client was told at its login.
	ClientPID uint32
	// LoginEpoch is that of the pool's catalog.Login when the connection was made.
	LoginEpoch uint64
	// connectQuery is empty once it has run.
	connectQuery string
	state        *connstate.Backend
	statements   *prepared.Backend

	replies queue
	// response is the rest of the server's message that is being passed on.
	response stream
	// partial is set if the start of a message has arrived, and is not yet consumed.
	partial bool
	// status is the transaction status of the latest ReadyForQuery.
	status byte
	// links counts the links, and used is set once one of them has run a client's request.
	links uint64
	used  bool
	// midRequest is set if the last client left part of a message.
	midRequest  bool
	closeReason string
	// aheadInput has the client's bytes that were consumed while the requests ahead of them were unanswered.
	aheadInput []byte
	standby    bool
	// routedInput has a request on a standby, and heldReply its reply so far, while that can be taken back.
	routedInput, heldReply []byte
	normalizer             normalize.Normalizer
	link
}

// link is the part of a Backend that starts afresh with each client.
type link struct {
	phase phase
	// touched is set once the client's requests have reached the backend.
	touched bool
	// lost is set if the backend is given up, whatever it is doing.
	lost bool
	// inBatch is set if other clients' replies follow this client's, so nothing of ours may be sent.
	inBatch bool
	// fingerprint is that of the client's first request, if known. It moves to the reply when the request is sent.
	fingerprint uint64

	ahead  ahead
	routed routed
	runs   runs

	signaling signaling
	// mayHaveSetRole is set if the role may be another than the client's settings say.
	mayHaveSetRole bool

	checkDue, wasReset bool
	// definedCode is set if the present transaction has run DDL that other clients' catalogs may lack.
	definedCode bool
	// syncDue is set if a transaction has ended while more was under way.
	syncDue bool
	// owesReady is set while the client's ReadyForQuery is withheld for syncState.
	owesReady bool
	// injecting is set while our own messages run ahead of a stalled request. Their failure becomes its error.
	injecting bool
	// phaseSQL is the query of the present phase, and phaseRetries counts how often a cancel request has hit one.
	phaseSQL     string
	phaseRetries uint8
	loginCheck   *catalog.LoginCheck
	// cut is the client's fatal error, while it waits for the outcome of what is running.
	cut *proto.Error
	// failure is the error of our own requests.
	failure *proto.Error

	// unsynced is set inside a series, and hasCommand once that has had a message other than Close.
	unsynced, hasCommand bool
	// unflushed is set if the server may be holding replies back.
	unflushed bool
	copyIn    bool
	// mayBeInBlock is set unless what has been sent is sure to leave no transaction block open, or else a failed one.
	// portalEndsBlock is set if the unnamed portal is a lone COMMIT or ROLLBACK.
	mayBeInBlock, portalEndsBlock bool
	// barrier allows only the series' Sync until the queue is empty. barrierAtSync sets it when the series ends.
	barrier, barrierAtSync bool
	// copyExpected allows nothing until the queue is empty, since COPY would ignore a Sync.
	copyExpected bool

	// These are positions in the queue. A series may rely on its own changes to statements, since a failure skips the
	// rest of it. It must know the outcome of earlier series' changes to names, which end at namesBeforeSeries.
	namesChanged, namesBeforeSeries, unnamedChanged uint64
	// lastReady is the position of the latest request that ReadyForQuery answers.
	lastReady uint64
	// sequencesDiscarded is the position of a DISCARD SEQUENCES that no request has waited for.
	sequencesDiscarded uint64

	// unnamedPortal and portals say what each portal's statement may do.
	unnamedPortal sqlscan.Effects
	portals       map[string]sqlscan.Effects
}

// NewBackend describes a connection that has just logged in. connectQuery runs ahead of its first client.
func NewBackend(pid uint32, parameters []proto.Setting, connectQuery string, pinLimit connstate.PinLimit) *Backend {
	statements := prepared.NewBackend()
	return &Backend{
		pid: pid, connectQuery: connectQuery, status: proto.Idle,
		statements: statements, state: connstate.NewBackend(parameters, statements, pinLimit),
	}
}

// Parameters returns what the server reported at login. Any goroutine may call it.
func (b *Backend) Parameters() settings.Values { return b.state.Initial() }

// Fresh reports whether it has never been linked.
func (b *Backend) Fresh() bool { return b.links == 0 }

// Used reports whether it has run a client's request.
func (b *Backend) Used() bool { return b.used }

// Statements counts the statements in its cache.
func (b *Backend) Statements() int { return b.statements.Len() }

// Pinned reports whether its client keeps it between transactions.
func (b *Backend) Pinned() bool { return b.state.Pinned() }

// Pin says why it is pinned, and gives the first words of the statement that began that.
func (b *Backend) Pin() (reason, statement string) { return b.state.Pin() }

// Lingering reports whether it stays with its client, in case that asks for lastval next.
func (b *Backend) Lingering() bool { return b.state.Sequences.Lingering() }

// StopLingering ends that wait.
func (b *Backend) StopLingering() { b.state.Sequences.StopLingering() }

// Detach is the backend's part of Session.Detach. It is enough for a backend that is closed after a panic.
func (b *Backend) Detach() {
	b.state.Detach()
	b.statements.Detach()
}

// MarkCloseNeeded keeps the backend from being reused. Its present client goes on.
func (b *Backend) MarkCloseNeeded(reason string) { b.closeReason = cmp.Or(b.closeReason, reason) }

// CloseReason says why the backend is not reusable, or is empty.
func (b *Backend) CloseReason() string { return cmp.Or(b.closeReason, b.state.CloseReason()) }

// Lost reports whether the link must end now, whatever else holds it.
func (b *Backend) Lost() bool { return b.lost }

func (b *Backend) lose(reason string) { b.lost, b.closeReason = true, reason }

// Running reports whether the server may be working on a request.
func (b *Backend) Running() bool { return !b.replies.empty() }

// AwaitsRequest reports whether the server has nothing more to say until it is sent something.
func (b *Backend) AwaitsRequest() bool { return b.replies.empty() && !b.partial && !b.lost }

// Terminate returns the last bytes to send before closing. There are none if the server would take them for data.
func (b *Backend) Terminate() []byte {
	if b.midRequest || b.copyIn {
		return nil
	}
	return []byte{proto.Terminate, 0, 0, 0, 4}
}

// Unsolicited describes bytes from a backend that has no client.
func Unsolicited(data []byte) string {
	if f, ok := proto.Next(data); ok && f.Whole() && (f.Kind == proto.ErrorResponse || f.Kind == proto.NoticeResponse) {
		return proto.DecodeError(f.Body()).Message
	}
	return fmt.Sprintf("a message of type %q", data[0])
}
