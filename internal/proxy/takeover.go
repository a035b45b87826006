package proxy

import (
	"slices"

	"pooler/internal/admin"
	"pooler/internal/observe/stats"
	"pooler/internal/process/takeover"
)

// HandOver moves the clients to a new process, and then shuts down. After an error this process carries on.
func (p *Proxy) HandOver(link *takeover.Link, pid int) error {
	err := p.Takeover.HandOver(link, pid)
	switch {
	case err == nil:
		p.Shutdown(admin.ShutdownImmediate)
	case p.draining():
		p.relay.Drain() // The clients that were to move have been spared so far.
	case !p.ShuttingDown():
		return err
	}
	return nil
}

// process is the Proxy as a takeover.Process.
type process struct{ *Proxy }

func (p process) SetAccepting(accepting bool) {
	if accepting {
		p.acceptor.Start()
	} else {
		p.acceptor.Pause()
	}
}

func (p process) OnlyConsolesLeft() bool {
	// The logins are counted first, because one is counted there until it is a client.
	logins := p.acceptor.Running()
	return logins == p.registry.Consoles() && p.relay.Len() == 0
}

func (p process) Drain() {
	if !p.draining() {
		p.Shutdown(admin.ShutdownDrain)
	}
}

func (p process) Staying() []stats.Staying {
	return slices.Concat(p.Takeover.Older.Rows(), p.relay.Staying(), p.unpooled.Staying())
}

func (p process) Kill(message string, chosen func(stats.Socket) bool) { p.beginKill(message, chosen) }

func (p process) Cancel(id uint64) {
	p.pooler.Go(func() { p.cancelClient(func(other uint64) bool { return other == id }) })
}
