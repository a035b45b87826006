package takeover

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/wait"
)

// target is the new process's side of a takeover.
type target struct {
	*Coordinator
	link *Link
	// done is closed when the old process has gone, and toldToLeave when it has been told to.
	done, toldToLeave chan struct{}
	// hadRound is closed once the old process has said how many places it grants.
	hadRound chan struct{}
	// held has the clients of the latest round, with their IDs in the old process. The goroutine in run owns it.
	held map[FrozenClient]uint64

	// mu guards the rest.
	mu sync.Mutex
	// sourcePaused has the pauses that are complete in the old process.
	sourcePaused []string
	// cancels waits for the next report, and canceled is closed when the old process has served them.
	cancels  []Key
	canceled chan struct{}
}

var errAbandoned = errors.New("the old process has given up waiting for this one")

// TakeOver begins to take the clients of a running pooler. It calls configure, which makes the first pools, once those
// can open no connection that the old process does not leave to them.
func (c *Coordinator) TakeOver(from *Inheritance, configure func()) {
	t := &target{
		Coordinator: c, link: from.Link,
		done: make(chan struct{}), toldToLeave: make(chan struct{}), hadRound: make(chan struct{}), canceled: make(chan struct{}),
	}
	c.target.Store(t)
	c.keys.Reserve(from.ProcessIDs, c.pooler.Config().PeerID)
	c.caps.closeAll()
	configure()
	c.followPauses(from.Paused)
	for _, name := range from.Disabled {
		_ = c.registry.SetDisabled(name, true) // The new configuration may lack the database.
	}
	go t.run()
	t.awaitFirstRound() // Until then the console would know nothing of the old process's clients.
}

func (t *target) run() {
	err := t.answerRounds()
	t.start(nil)
	abandoned := errors.Is(err, errAbandoned)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = t.link.Send(Report{Leave: true, Replaced: true}) // The old process may only be stalled, and must not resume later.
	}
	t.link.Close()
	if abandoned {
		t.pooler.Log.Error("the takeover failed, and this process drains", zap.Error(err))
		t.process.Drain()
	}
	t.caps.follow(nil)
	t.Older.replace(nil)
	t.keys.EndReservation()
	t.target.Store(nil)
	close(t.done)
	if !abandoned {
		t.pooler.Log.Info("the old process has gone", zap.String("reason", err.Error()))
	}
}

// answerRounds ignores a failure to send. It shows in the next read, after any last message of the old process.
func (t *target) answerRounds() error {
	_ = t.link.Send(Ready{PID: os.Getpid()})
	canceled := make(chan struct{})
	for {
		var round Round
		sockets, err := t.link.Receive(&round)
		t.start(round.Start)
		close(canceled)
		if err != nil {
			return err
		}
		if round.Abandoned {
			return errAbandoned
		}
		t.caps.follow(round.Caps)
		if round.Staying != nil {
			t.Older.replace(round.Staying.Clients)
		}
		if !wait.Closed(t.hadRound) {
			close(t.hadRound)
		}
		t.mu.Lock()
		t.sourcePaused = round.Paused
		report := Report{Cancels: t.cancels, Leave: t.registry.Stopping(), Replaced: t.Replaced()}
		canceled = t.canceled
		t.cancels, t.canceled = nil, make(chan struct{})
		t.mu.Unlock()
		report.Held = t.hold(round.Clients, sockets)
		report.Commands = t.Older.takeCommands(report.Held)
		// A client must not escape its end by moving.
		report.Held = slices.DeleteFunc(report.Held, func(id uint64) bool {
			return slices.ContainsFunc(report.Commands, func(c Command) bool { return c.ID == id && c.Kill != "" })
		})
		report.Paused, report.Pools = t.newestPauses(), t.caps.withNewer(t.usage())
		_ = t.link.Send(report)
		if report.Leave && !wait.Closed(t.toldToLeave) {
			close(t.toldToLeave)
		}
	}
}

// newestPauses returns those of the newest process, which may have databases that this one lacks.
func (t *target) newestPauses() []string {
	if paused := t.newerPaused.Load(); paused != nil {
		return *paused
	}
	return t.paused()
}

// hold makes frozen clients, and returns the IDs of those that are ready to be served.
func (t *target) hold(states []Client, sockets []*os.File) (ready []uint64) {
	defer CloseFiles(sockets)
	t.held = map[FrozenClient]uint64{}
	var adopted []FrozenClient
	for i, state := range states[:min(len(states), len(sockets))] {
		client, err := t.clients.Adopt(t.Older.idOf(state.ID), state, sockets[i])
		if err != nil {
			t.pooler.Log.Warn("a client stays with the old process", zap.String("database", state.Database), zap.Error(err))
			continue
		}
		t.held[client] = state.ID
		adopted = append(adopted, client)
	}
	listening, _ := stepAll(adopted, FrozenClient.Listen)
	for _, client := range listening {
		ready = append(ready, t.held[client])
	}
	return ready
}

// start serves these of the held clients, and gives the others back.
func (t *target) start(ids []uint64) {
	var ours []FrozenClient
	for client, id := range t.held {
		if slices.Contains(ids, id) {
			ours = append(ours, client)
		} else {
			client.Drop("it stays with the old process")
		}
	}
	thawAll(ours)
	t.held = nil
}

func (t *target) sourceHasPaused(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.sourcePaused, name)
}

func (t *target) forwardCancel(key Key) {
	const maxCancels = 4096
	t.mu.Lock()
	if len(t.cancels) < maxCancels {
		t.cancels = append(t.cancels, key)
	}
	canceled := t.canceled
	t.mu.Unlock()
	select {
	case <-canceled:
	case <-t.done:
	}
}

// awaitFirstRound reports whether this process knows its places, without which it cannot share them with a newer one.
func (t *target) awaitFirstRound() bool {
	select {
	case <-t.hadRound:
	case <-t.done:
	case <-time.After(2 * stepTimeout):
		return false
	}
	return true
}
