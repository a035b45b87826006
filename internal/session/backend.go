package session

import (
	"fmt"

	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// Backend is what is known about one server connection. It belongs to the session that it is attached to.
type Backend struct {
	link
	PID          uint32 // the server's process
	ConnectQuery string // runs ahead of its first client

	replies  queue
	response stream
	partial  bool // the start of a message has arrived, and is not yet consumed
	status   byte
	visit    uint64 // counts the links
	used     bool   // has run a client's request
	doubt    string // why it must not be reused
	tag      uint64

	connected bool            // the connect query has been sent, if there is one
	baseline  settings.Values // what that has set

	midRequest bool // its last client left part of a message

	cache      *prepared.Cache
	aliases    map[string]*alias // every client's name that may exist on the server
	spare      []*statement      // records for unnamed statements
	parameters []byte            // the ParameterDescription that is being learned
	columns    []byte

	foreignSequences bool // lastval may give another client's value

	hidden    bool            // it may have settings that applied lacks, or that only RESET ALL can take back
	applied   settings.Values // what has been set since login
	uncertain bool            // some of applied may have been reset
	initial   settings.Values // the parameters reported at login
	reported  settings.Values
	settled   settings.Values // reported, as it was when applied was last right
}

// link is the part of a Backend that starts afresh with each client.
type link struct {
	touched    bool // the client's requests have reached it
	lost       bool // it is given up, whatever it is doing
	needsCheck bool
	wasReset   bool

	baselineDue bool
	pattern     uint64 // of the request that is watched, or 0

	unsynced  bool // extended-protocol requests have been sent since the last Sync
	commanded bool // and not only Close
	unflushed bool // the server may be holding replies back
	copyIn    bool

	barrier       bool // only the batch's Sync may be sent until the queue is empty
	barrierAtSync bool
	copyExpected  bool // nothing may be sent, since COPY would ignore a Sync

	// Positions in the queue. A batch may rely on its own changes, since a failure skips the rest of it, but
	// must know the outcome of those in earlier batches.
	namesChanged, namesFence, unnamedChanged uint64

	unnamedHere  bool       // the server's unnamed statement is the client's, or neither has one
	batchUnnamed *statement // parsed in the present batch
	unnamedShape prepared.Shape
	verifying    *statement // parsed again for the request that is stalled

	portal        effects // of the unnamed portal
	portals       map[string]effects
	parsingUnsure bool // a setting that parsing depends on may have changed in this batch
	undescribed   []*statement

	prelude bool         // our own requests are running ahead of a stalled Query
	failure *proto.Error // of our own requests

	suspect suspicion
	review
	unreviewed bool // a transaction has ended while more was under way
	wipe       bool // the replay must begin with RESET ALL
	rolesFirst bool // the replay needs the rights of the client's role
	shown      bool // the client's statements have been made visible for the present batch

	holds    hold
	pinWaits int
	pinnedIn *Shared // nil unless pinned
	cause    string  // the first words of the statement that pinned it

	listening    bool // it really listens to something
	channelsHere bool // it has been given all of the client's channels

	advanced, lingering bool // see followSequences
}

// NewBackend describes a connection that has just logged in and reported these parameters.
func NewBackend(parameters []proto.Setting) *Backend {
	values := make(map[string]string, len(parameters))
	for _, parameter := range parameters {
		values[parameter.Name] = parameter.Value
	}
	initial := settings.Of(values)
	return &Backend{status: proto.Idle, cache: prepared.NewCache(), initial: initial, reported: initial, settled: initial}
}

// Parameters returns what the server reported at login. Any goroutine may call it.
func (b *Backend) Parameters() settings.Values { return b.initial }

// Tag describes the settings that its last client left.
func (b *Backend) Tag() uint64 { return b.tag }

// Fresh reports whether it has never been attached.
func (b *Backend) Fresh() bool { return b.visit == 0 }

// Used reports whether it has run a client's request.
func (b *Backend) Used() bool { return b.used }

// Statements counts the statements in its cache.
func (b *Backend) Statements() int { return b.cache.Len() }

// Distrust keeps the backend from being reused. Its present client goes on.
func (b *Backend) Distrust(reason string) {
	if b.doubt == "" {
		b.doubt = reason
	}
}

// Doubt says why the backend is not reusable.
func (b *Backend) Doubt() string { return b.doubt }

// Lost reports whether the link must end now, whatever else holds it.
func (b *Backend) Lost() bool { return b.lost }

// Running reports whether the server may be working on a request.
func (b *Backend) Running() bool { return !b.replies.empty() }

// Farewell returns the last bytes to send before closing.
func (b *Backend) Farewell() []byte {
	if b.midRequest || b.copyIn {
		return nil
	}
	return []byte{proto.Terminate, 0, 0, 0, 4}
}

func (b *Backend) lose(reason string) {
	b.lost, b.doubt = true, reason
}

// AwaitsRequest reports whether the server has nothing more to say until it is sent something.
func (b *Backend) AwaitsRequest() bool { return b.replies.empty() && !b.partial && !b.lost }

// Unsolicited describes bytes from a backend that has no client.
func Unsolicited(data []byte) string {
	if f, ok := proto.Next(data); ok && f.Whole() && (f.Kind == proto.ErrorResponse || f.Kind == proto.NoticeResponse) {
		return proto.DecodeError(f.Body()).Message
	}
	return fmt.Sprintf("a message of type %q", data[0])
}
