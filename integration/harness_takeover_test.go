package integration

import (
	"strconv"
	"syscall"

	poolerconfig "pooler/internal/config"
	"pooler/internal/process/takeover"
)

// successor prepares another process for the same port, with a directory of its own for its file and its log.
func (p *pooler) successor(cfg config) *pooler {
	p.t.Helper()
	next := newPooler(p.db)
	next.target = p.target
	next.write(authFile, p.fileText(authFile))
	next.configure(cfg)
	return next
}

// takeOver returns once a new process accepts in the old one's place. The old one may still have clients.
func (p *pooler) takeOver(cfg config) *pooler {
	p.t.Helper()
	next := p.successor(cfg)
	p.mayExit = true
	next.launch("-R", configFile)
	next.awaitLog("process up")
	p.awaitLog(tookOver + ` {"pid": ` + next.pid())
	return next
}

const (
	tookOver  = "a new process accepts the clients"
	drains    = "draining"
	carriesOn = "the takeover failed, and this process carries on"
)

// replace is takeOver for a process whose clients can all move.
func (p *pooler) replace(cfg config) *pooler {
	p.t.Helper()
	next := p.takeOver(cfg)
	equal(p.t, "the old process's exit status", p.awaitExit(), 0)
	return next
}

func (p *pooler) pid() string { return strconv.Itoa(p.cmd.Process.Pid) }

func (p *pooler) signal(signal syscall.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(signal))
}

func (p *pooler) awaitClients(n int) {
	p.t.Helper()
	eventually(p.t, "clients", n, func() int { return len(p.show("CLIENTS", "database", "app")) })
}

func (p *pooler) settings() *poolerconfig.Settings {
	p.t.Helper()
	cfg, err := poolerconfig.Load(poolerconfig.Source{File: p.path(configFile)})
	must(p.t, err)
	return &cfg.Settings
}

// askToTakeOver makes the test itself the new process, which can then fail at a chosen step.
func (p *pooler) askToTakeOver() *takeover.Inheritance {
	p.t.Helper()
	p.awaitLog("process up")
	offer, err := takeover.Ask(p.settings())
	must(p.t, err)
	for _, listener := range append(offer.Clients, offer.Takeovers) {
		must(p.t, listener.Close())
	}
	return offer
}
