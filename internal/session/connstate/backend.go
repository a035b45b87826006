package connstate

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Backend is the state of one server connection.
type Backend struct {
	// Sequences is about the values behind lastval and currval.
	Sequences  Sequences
	statements *prepared.Backend
	pinLimit   PinLimit

	// initial has the parameters that the server reported at login, and reported has them as they are now.
	initial, reported settings.Values
	// accounted is an earlier value of reported. Where the two differ, applied may lack a change.
	accounted settings.Values
	// applied has what has been set since login, and baseline the part of that which connect_query has set.
	applied, baseline settings.Values
	defaultsSet       defaultsSet
	// maybeReset is set if some of applied may have been reset.
	maybeReset bool
	// hasUnknown is set if there may be settings that applied lacks, or that only RESET ALL can take back.
	hasUnknown  bool
	closeReason string
	// usedTempBuffers is set if temp_buffers may no longer change, because a temporary table has been used.
	usedTempBuffers bool
	// epoch is that of the catalog at the latest link, if hasEpoch.
	epoch    uint64
	hasEpoch bool
	// standby is set if its catalogs may be behind, so that they are never read.
	standby  bool
	notified notifier
	link
}

// link is the part of a Backend that starts afresh with each client.
type link struct {
	client *Client
	shared *Shared

	catalog  catalogCheck
	suspects suspects
	// early is the probe that has followed the transaction in the same write, with its answer.
	probe, early probe
	// pinDue and subscribeDue are steps that Next has yet to give.
	pinDue, subscribeDue bool

	// wipe makes the replay begin with RESET ALL, and wipeSequences with DISCARD SEQUENCES too.
	wipe, wipeSequences bool
	// rolesFirst gives the replay the rights of the client's role.
	rolesFirst bool
	// replayCalls is set if the latest replay has used set_config.
	replayCalls bool

	holds holds
	// reserved is set while the backend counts among the pool's pins, and pinned once it is known to need that.
	reserved, pinned bool
	// pinStatement has the first words of the statement that pinned the backend.
	pinStatement string
	// stateFunction names the cause of holdsFunction or holdsDblink.
	stateFunction string
	// beforePrivileged is what was applied before holdsPrivileged began.
	beforePrivileged settings.Values
	// uncarried names the settings that may be the cause of holdsLargeSettings.
	uncarried []string

	// listening is set if the backend itself listens to something.
	listening bool
	// hasAllChannels is set if it has been made to listen to all of the client's channels.
	hasAllChannels bool
	// hadChannels is set if the client listened before its latest transaction.
	hadChannels bool
	// markers has the channels of markUnlisten that the backend listens to.
	markers []string
}

// NewBackend describes a connection that has just logged in and reported these parameters.
func NewBackend(parameters []proto.Setting, statements *prepared.Backend, pinLimit PinLimit) *Backend {
	values := make(map[string]string, len(parameters))
	for _, parameter := range parameters {
		values[parameter.Name] = parameter.Value
	}
	initial := settings.Of(values)
	return &Backend{statements: statements, pinLimit: pinLimit, initial: initial, reported: initial, accounted: initial}
}

// Attach links a client. With afterOther, another client has run something on the backend since this one did.
func (b *Backend) Attach(c *Client, shared *Shared, afterOther bool) {
	b.link = link{client: c, shared: shared}
	b.Sequences = Sequences{shared: shared, foreign: b.Sequences.foreign || afterOther}
	if afterOther {
		b.wipe = b.hasUnknown || c.tracks && c.options.CheckAlways
		b.wipeSequences = b.wipe && c.tracks
	}
	b.beginCatalogCheck()
	b.awaitEarlierNotifications()
}

// Detach ends the link, and gives back the backend's place among the pins.
func (b *Backend) Detach() {
	b.unpin()
	if c := b.client; c != nil {
		c.toldBy = settings.Values{}
		if b.Matches(c) && b.reported == b.accounted {
			c.toldBy = b.initial
		}
	}
	if b.catalog.reading != nil {
		b.catalog.reading.Abandon()
	}
	b.client, b.catalog = nil, catalogCheck{}
}

// Initial returns what the server reported at login. Any goroutine may call it.
func (b *Backend) Initial() settings.Values { return b.initial }

// Applied returns what has been set since login.
func (b *Backend) Applied() settings.Values { return b.applied }

// CloseReason says why the backend's state makes it unfit for another client, or is empty.
func (b *Backend) CloseReason() string { return b.closeReason }

// Known reports whether Applied is sure to be all of the backend's settings.
func (b *Backend) Known() bool { return !b.hasUnknown && !b.maybeReset && b.reported == b.accounted }

// Matches reports whether a client's request could run with no change of settings, and needs no ParameterStatus first.
func (b *Backend) Matches(c *Client) bool {
	return b.applied == c.settings && b.reported == c.told && b.baseline == c.baseline
}

// DiscardedAll records DISCARD ALL. If that was our own, the client keeps its state.
func (b *Backend) DiscardedAll(byClient bool) {
	b.applied, b.accounted, b.defaultsSet = settings.Values{}, b.initial, 0
	b.maybeReset, b.hasUnknown, b.Sequences.foreign = false, false, false
	b.holds &= holdsLibrary | holdsFunction | holdsDblink
	if !byClient {
		return
	}
	// The server knows nothing of the client's startup parameters, so a replay brings them back.
	c := b.client
	c.settings = c.defaults
	// The rest of what earlier statements of a pipeline may have done is gone.
	outlasting := b.suspects.flags & (sqlscan.KeepsState | sqlscan.Dblink | sqlscan.Defines | sqlscan.CallsUnknown)
	b.suspects = suspects{}
	if !c.tracks {
		return
	}
	// These flags make the next steps unpin the backend, and find that it listens to nothing.
	b.suspects.flags = sqlscan.Prepares | outlasting
	b.hasAllChannels = c.Listens()
	if b.hasAllChannels {
		b.suspects.flags |= sqlscan.Listens
	}
}

// BeginReset is for server_reset_query, which may reset anything.
func (b *Backend) BeginReset() { b.maybeReset, b.defaultsSet = true, 0 }

// EndReset follows server_reset_query. A client that stays keeps what is carried for it.
func (b *Backend) EndReset() {
	kept := b.client.settings
	b.AdoptReported()
	b.client.settings = kept
	b.Sequences.StopLingering()
}

// MaybeReset reports whether the client's settings must be set again, although Applied has them.
func (b *Backend) MaybeReset() bool { return b.maybeReset }
