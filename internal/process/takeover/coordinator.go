package takeover

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pooler/internal/client/cancelkey"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
	"pooler/internal/server/registry"
)

// stepTimeout bounds each step of a client's move, and so how long the others of its round are kept waiting.
const stepTimeout = 3 * time.Second

// FrozenClient is a client whose socket both processes may have, and neither reads. Thaw or Drop must follow.
type FrozenClient interface {
	// Prepare, in the old process, reports whether the client can be exported.
	Prepare(context.Context) bool
	// Export returns what the new process needs.
	Export() (state Client, socket int)
	// Flush, in the old process, waits until the last byte is written. It reports whether the client can still move.
	Flush(context.Context) bool
	// Listen, in the new process, takes over the client's notifications, and reports whether that has worked.
	Listen(context.Context) bool
	// Thaw serves the client in this process from now on.
	Thaw(context.Context)
	// Drop closes the connection without a word to the client. It reports whether the client was still connected.
	Drop(reason string) bool
}

// Clients is the clients of this process.
type Clients interface {
	// BeginMove freezes each client that asks for a backend from now on, and then calls frozen, which must not block.
	// relayTLS says whether the new process can take TLS clients.
	BeginMove(frozen func(), relayTLS bool)
	// EndMove undoes BeginMove, and returns the clients that are left frozen.
	EndMove() []FrozenClient
	// Freeze returns up to limit frozen clients, those with a request first.
	Freeze(limit int) []FrozenClient
	// Adopt makes a frozen client of one that the old process has exported.
	Adopt(id uint64, state Client, socket *os.File) (FrozenClient, error)
	// Kept counts, for each pool, the backends that clients keep between transactions.
	Kept() map[*registry.Pool]int
	// Dismiss closes clients that cannot move, each at the end of its transaction, until at most keep of them are left. It
	// returns how many that is.
	Dismiss(keep int) int
}

// Process is the rest of the pooler.
type Process interface {
	// SetAccepting says whether this process takes new connections from the listeners that both have.
	SetAccepting(bool)
	// OnlyConsolesLeft reports whether every other connection has gone, those that were logging in too.
	OnlyConsolesLeft() bool
	// Drain begins to close each client at the end of its transaction, unless that has begun.
	Drain()
	// Staying describes the clients, with those of older processes.
	Staying() []stats.Staying
	// Kill ends the chosen clients, and Cancel cancels their queries, in older processes too. Neither waits.
	Kill(message string, chosen func(stats.Socket) bool)
	Cancel(id uint64)
}

// Coordinator runs this process's side of each takeover: as the target at its start, and as the source at its end.
type Coordinator struct {
	// Older has the clients that older processes still serve.
	Older Older

	pooler   *instance.Instance
	registry *registry.Registry
	keys     *cancelkey.Table
	clients  Clients
	process  Process
	caps     caps
	// newerPaused is nil unless a newer process accepts the clients, and then has that one's pauses.
	newerPaused atomic.Pointer[[]string]
	// target is nil unless an older process still runs.
	target atomic.Pointer[target]
}

// NewCoordinator returns a Coordinator with no takeover under way.
func NewCoordinator(pooler *instance.Instance, registry *registry.Registry, keys *cancelkey.Table, clients Clients, process Process) *Coordinator {
	return &Coordinator{
		Older: Older{nextID: pooler.NextID}, caps: caps{set: registry.SetCaps},
		pooler: pooler, registry: registry, keys: keys, clients: clients, process: process,
	}
}

// Offer describes what a new process must keep up, once this one can be taken over.
func (c *Coordinator) Offer(to *Link) Offer {
	t := c.target.Load()
	hasPlaces := t == nil || t.awaitFirstRound()
	offer := Offer{Version: to.version, ProcessIDs: c.keys.Claimed(c.pooler.Config().PeerID)}
	offer.Paused, offer.Disabled = c.registry.Restrictions()
	switch {
	case !hasPlaces:
		offer.Refusal = "the pooler before the running one does not answer: try again shortly"
	case c.registry.Stopping():
		offer.Refusal = "the running pooler is shutting down"
	case c.registry.Suspension() != nil:
		offer.Refusal = "the running pooler is suspended: run RESUME first"
	case c.registry.HasProvisionalPause():
		// The new process would inherit the pause, and nothing would end it.
		offer.Refusal = "a PAUSE with a TIMEOUT is waiting in the running pooler: try again shortly"
	}
	return offer
}

// Replaced reports whether a newer process accepts the clients.
func (c *Coordinator) Replaced() bool { return c.newerPaused.Load() != nil }

// AwaitPause returns once no older process has a connection to a paused database.
func (c *Coordinator) AwaitPause(ctx context.Context, name string) error {
	return wait.Until(ctx, func() bool { return c.OlderHavePaused(name) })
}

// OlderHavePaused reports whether AwaitPause would return at once.
func (c *Coordinator) OlderHavePaused(name string) bool {
	t := c.target.Load()
	return t == nil || t.sourceHasPaused(name)
}

// ForwardCancel returns when an older process has served the request. It reports whether there is one.
func (c *Coordinator) ForwardCancel(key cancelkey.Key) bool {
	t := c.target.Load()
	if t != nil {
		t.forwardCancel(Key(key))
	}
	return t != nil
}

// AwaitSourceTold is for a shutdown. An older process that was not told of it would take it for a failure, and go on.
func (c *Coordinator) AwaitSourceTold(ctx context.Context) {
	if t := c.target.Load(); t != nil {
		select {
		case <-t.toldToLeave:
		case <-t.done:
		case <-ctx.Done():
		}
	}
}

func (c *Coordinator) paused() []string {
	paused, _ := c.registry.Restrictions()
	return paused
}

// followPauses copies the other process's pauses. It returns those under which no server connection is left here.
// An error means a database that only one of the two has, or a shutdown.
func (c *Coordinator) followPauses(names []string) (complete []string) {
	own := c.paused()
	for _, name := range own {
		if !slices.Contains(names, name) {
			_ = c.registry.Resume(name)
		}
	}
	for _, name := range names {
		if !slices.Contains(own, name) {
			_, _ = c.registry.BeginPause(name, false)
		}
		if !c.registry.AnyPool(name, func(s pool.Snapshot) bool { return s.Open() > 0 }) {
			complete = append(complete, name)
		}
	}
	return complete
}

// usage describes each pool of this process.
func (c *Coordinator) usage() map[Pool]Usage {
	all, kept := map[Pool]Usage{}, c.clients.Kept()
	for _, p := range c.registry.Pools("") {
		snapshot := p.Backends.Snapshot()
		usage := Usage{Size: p.Settings().Size, Open: snapshot.Open(), Demand: snapshot.Active + snapshot.Waiting, Kept: kept[p]}
		// A standby's pool has the same cap as the primary's.
		for _, standby := range p.Standbys() {
			snapshot = standby.Backends.Snapshot()
			usage.Open, usage.Demand = max(usage.Open, snapshot.Open()), max(usage.Demand, snapshot.Active+snapshot.Waiting)
		}
		// Without one spare backend, an occasional request would always wait for a place and a login.
		if p.Clients() > usage.Kept {
			usage.Demand = max(usage.Demand, usage.Kept+1)
		}
		all[Pool{p.Database, p.User}] = usage
	}
	return all
}

// stepAll takes one step with all the clients at once, and says for which it has worked.
func stepAll(clients []FrozenClient, step func(FrozenClient, context.Context) bool) (worked, failed []FrozenClient) {
	ctx, stop := context.WithTimeout(context.Background(), stepTimeout)
	defer stop()
	results := make([]bool, len(clients))
	var all sync.WaitGroup
	for i, client := range clients {
		all.Go(func() { results[i] = step(client, ctx) })
	}
	all.Wait()
	for i, client := range clients {
		if results[i] {
			worked = append(worked, client)
		} else {
			failed = append(failed, client)
		}
	}
	return worked, failed
}

func thawAll(clients []FrozenClient) {
	stepAll(clients, func(client FrozenClient, ctx context.Context) bool {
		client.Thaw(ctx)
		return true
	})
}
