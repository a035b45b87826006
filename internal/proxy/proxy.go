// Package proxy is the running pooler. It wires the other packages together, and has what involves several of them:
// reloads, the console's commands, the janitor and shutdown.
package proxy

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/client/relay"
	"pooler/internal/client/tlsrelay"
	"pooler/internal/client/unpooled"
	"pooler/internal/config"
	"pooler/internal/observe/inspect"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/takeover"
	"pooler/internal/server/backend"
	"pooler/internal/server/diagnostics"
	"pooler/internal/server/registry"
	"pooler/internal/server/topology"
	"pooler/internal/server/upstream"
	"pooler/internal/server/wal"
)

// Proxy is a running pooler. Any goroutine may use it.
type Proxy struct {
	*inspect.Views
	*shutdown
	// Takeover hands the clients to a new process.
	Takeover *takeover.Coordinator
	// TLSRelays has the TLS clients that have been handed over. They outlast the Proxy.
	TLSRelays *tlsrelay.Relays

	pooler   *instance.Instance
	servers  *upstream.Servers
	registry *registry.Registry
	keys     *cancelkey.Table
	peers    *cancelkey.Peers
	acceptor *login.Acceptor
	relay    *relay.Relay
	unpooled *unpooled.Conns

	// reloadMu allows one reload at a time, and onReload sees each configuration that one puts in force.
	reloadMu sync.Mutex
	onReload func(*config.Config)
	reloads  stats.Reloads
	expiries instance.ExpiryLog
}

// Start serves the listeners until Shutdown, and then closes them. from is nil unless it takes over from a running pooler.
func Start(pooler *instance.Instance, listeners []net.Listener, from *takeover.Inheritance, onReload func(*config.Config)) *Proxy {
	p := &Proxy{pooler: pooler, keys: new(cancelkey.Table), onReload: onReload}
	p.reloads.Note(true, time.Now())
	admitted := new(login.Admitted)
	p.servers = upstream.New(pooler, p.keys)
	p.peers = cancelkey.NewPeers(pooler, p.servers.Resolver)
	p.registry = registry.New(pooler, p.servers, func(in *registry.Pool, conn *backend.Conn, at topology.Endpoint, standby *wal.Host) pool.Conn {
		return p.relay.NewBackend(in, conn, at, standby)
	})
	p.relay = relay.New(pooler, p.registry, p.keys, admitted)
	p.unpooled = unpooled.New(pooler, p.registry, p.keys)
	p.acceptor = login.NewAcceptor(pooler, listeners, admitted, login.Handlers{
		AuthQuery:     p.registry.AuthQuery,
		CheckPassword: p.registry.CheckPassword,
		Suspension:    p.registry.Suspension,
		Cancel:        p.cancel,
		Demand:        p.registry.Demand,
		Console:       func(conn *login.Conn) error { return p.unpooled.ServeConsole(conn, p) },
		Replication:   p.unpooled.ServeReplication,
		Client:        p.relay.StartClient,
	})
	p.Takeover = takeover.NewCoordinator(pooler, p.registry, p.keys, relay.Takeover{Relay: p.relay}, process{p})
	p.TLSRelays = p.relay.TLSRelays
	p.Views = inspect.New(inspect.Parts{
		Pooler: pooler, Upstream: p.servers, Registry: p.registry, Relay: p.relay, Unpooled: p.unpooled,
		Acceptor: p.acceptor, Admitted: admitted, Peers: p.peers, Checker: diagnostics.New(pooler), Reloads: &p.reloads,
		Older: &p.Takeover.Older,
	})
	p.shutdown = &shutdown{proxy: p, closing: make(chan struct{}), done: make(chan struct{})}

	if from == nil {
		p.configure(pooler.Config())
	} else {
		p.Takeover.TakeOver(from, func() { p.configure(pooler.Config()) })
	}
	for _, listener := range listeners {
		pooler.Log.Info("listening", zap.Stringer("addr", listener.Addr()))
	}
	p.acceptor.Start()
	go (&janitor{proxy: p}).run()
	go watchFiles(p)
	return p
}

// cancel serves a cancel request wherever its client is: with a peer, here, with an older process or in the fleet.
func (p *Proxy) cancel(key cancelkey.Key) {
	if p.peers.Forward(key) || p.keys.Cancel(key) {
		return
	}
	// The client may have moved here while the older process was asked.
	if p.Takeover.ForwardCancel(key) && p.keys.Cancel(key) {
		return
	}
	p.pooler.Log.Debug("a cancel request has an unknown key")
	p.servers.Budget.Cancel(key.Append(nil))
}

// IsConsoleUser reports whether this is the password of one of admin_users or stats_users.
func (p *Proxy) IsConsoleUser(ctx context.Context, user, password string, from netip.Addr) bool {
	cfg := p.pooler.Config()
	claim := auth.Claim{User: user, Password: password, Database: config.ConsoleName, Addr: from}
	admitted := cfg.AdminUsers
	if cfg.IsStatsUser(user) {
		admitted = []string{user}
	}
	return cfg.Auth.Verify(ctx, claim, admitted)
}
