package prepared

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Sender sends messages to a backend, in order with its client's requests.
type Sender interface {
	// Send sends one message, whose body is the parts.
	Send(kind byte, pending Pending, parts ...string)
	// Execute runs SQL in the present series, and leaves the unnamed statement alone.
	Execute(sql string)
	// Assign changes settings in the same way.
	Assign(settings.Assignments)
	// Sync ends the present series, if there is one.
	Sync()
	// CountParse counts a named statement that the server is asked to parse.
	CountParse()
}

// Backend is the statements on one server connection.
type Backend struct {
	cache *cache
	// aliases has every client's name that may exist on the server.
	aliases map[string]*alias
	// own has the names of our own statements, by their SQL.
	own map[string]string
	// spare has unnamed statements for reuse, so that a query allocates none.
	spare []*Statement
	// parameters and columns are buffers for the description that is arriving.
	parameters, columns []byte
	link
}

// link is the part of a Backend that starts afresh with each client.
type link struct {
	client   *Client
	capacity int
	parsed   *ParsedSet

	// hasUnnamed is set if the server's unnamed statement is the client's, or if neither has one.
	hasUnnamed bool
	// seriesUnnamed is the unnamed statement if the present series has parsed it.
	seriesUnnamed *Statement
	// unnamedShape is the server's description of an unnamed statement that was parsed again.
	unnamedShape shape
	// verifying was parsed again for the request that waits, and its new shape must be checked.
	verifying     *Statement
	contextUnsure bool
	// undescribed has the statements that PREPARE has made, until the transaction ends.
	undescribed []*Statement
	// allAliased is set once ProvideAllAliases has run in the present series.
	allAliased bool
}

// NewBackend describes a connection with no statements.
func NewBackend() *Backend { return &Backend{cache: newCache()} }

// Attach links a client. It is returning if no other client has used the backend since this one did.
func (b *Backend) Attach(c *Client, returning bool, capacity int, parsed *ParsedSet) {
	b.link = link{client: c, capacity: capacity, parsed: parsed, hasUnnamed: returning && b.hasUnnamed}
}

// Detach lets the garbage collector have a client that leaves.
func (b *Backend) Detach() { b.client = nil }

// Client returns the linked client.
func (b *Backend) Client() *Client { return b.client }

// Len counts the entries.
func (b *Backend) Len() int { return len(b.cache.entries) }

// Prefix begins every internal name. An entry's name goes on with a digit, so others are free for the caller.
func (b *Backend) Prefix() string { return b.cache.prefix }

// AbsentName is the name of no statement on the server.
func (b *Backend) AbsentName() string { return b.cache.prefix + "none" }

// IsInternal reports whether a client's name is one of ours, which it can read in the catalog.
func (b *Backend) IsInternal(name string) bool { return strings.HasPrefix(name, b.cache.prefix) }

// EndSeries follows a Sync or a Query.
func (b *Backend) EndSeries() {
	b.seriesUnnamed, b.verifying = nil, nil
	b.contextUnsure, b.allAliased = false, false
}

// Parse sends a client's Parse of a new name, under an internal name. An entry from the cache would hide what DDL has
// changed, so the statement is really parsed.
func (b *Backend) Parse(name, definition []byte, e sqlscan.Effects, out Sender) {
	pending := b.ParseAsNamed(name, definition, e)
	st := pending.statement
	pending.entry = b.addEntry(st, out)
	out.Send(proto.Parse, pending, pending.entry.name, nul, st.definition())
	describeEntry(st, pending.entry, out)
}

// ParseAsNamed is for a client's Parse that is forwarded as it is. The name counts at once, and Undo takes it back.
func (b *Backend) ParseAsNamed(name, definition []byte, e sqlscan.Effects) Pending {
	st := &Statement{name: string(proto.CutName(name)), id: newIdentity(proto.BorrowedText(definition), b.context()), effects: e, catalog: b.client.scan.Catalog}
	pending := Pending{change: changeName, statement: st, previous: b.client.Lookup(name)}
	b.client.add(st)
	return pending
}

// Close is for a client's Close that is forwarded as it is. That closes any alias. An entry stays for other clients.
func (b *Backend) Close(name []byte) Pending {
	st := b.client.Lookup(name)
	if st == nil {
		return Pending{}
	}
	b.client.remove(st.name)
	b.disownAlias(st.name)
	return Pending{change: changeName, previous: st}
}

// addEntry makes room in the cache for a statement that is about to be parsed.
func (b *Backend) addEntry(st *Statement, out Sender) *entry {
	st.parsedAs = b.cache.add(cacheKey{st.id, b.context()}, b.capacity)
	b.closeEvicted(out)
	out.CountParse()
	return st.parsedAs
}

func (b *Backend) closeEvicted(out Sender) {
	for _, e := range b.cache.takeEvicted() {
		closeStatement(e.name, Pending{change: closeEntry, entry: e}, out)
	}
}

func closeStatement(name string, pending Pending, out Sender) {
	out.Send(proto.Close, pending, string(proto.Statement), name, nul)
}

func describeStatement(name string, pending Pending, out Sender) {
	out.Send(proto.Describe, pending, string(proto.Statement), name, nul)
}

func describeEntry(st *Statement, e *entry, out Sender) {
	describeStatement(e.name, Pending{change: learnShape, statement: st, entry: e, shape: &e.shape}, out)
}
