package registry

import (
	"cmp"
	"context"
	"time"

	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/notify"
	"pooler/internal/server/upstream"
)

// ListenerName is the application_name of the connection that a database's listeners share.
const ListenerName = "pooler listener"

// Subscribe makes that connection listen for a client, as notify.Hub.SubscribeWithMarker does.
func (p *Pool) Subscribe(l notify.Listener, channels []string, marker string) {
	p.database.hub.SubscribeWithMarker(l, channels, marker, p.dialListener)
}

// Unsubscribe forgets a client.
func (p *Pool) Unsubscribe(l notify.Listener) { p.database.hub.Leave(l) }

// dialListener opens the shared connection, which passes text on unconverted. The client that asked holds a backend
// meanwhile, so the dial is brief even if server_connect_timeout is long or off.
func (p *Pool) dialListener(ctx context.Context) (*backend.Conn, error) {
	const maxDialTime, retryTime, retryPause = 5 * time.Second, 2 * time.Second, 100 * time.Millisecond
	r := p.registry
	cfg := r.pooler.Config()
	if cfg.ServerBudget == 1 || p.AllowsOnlyOne() {
		return nil, lastConnectionError()
	}
	ctx, stop := context.WithTimeout(ctx, min(cmp.Or(cfg.ServerConnectTimeout, maxDialTime), maxDialTime))
	defer stop()
	purpose := upstream.Purpose{Settings: upstream.Named(ListenerName, proto.Setting{Name: "client_encoding", Value: "SQL_ASCII"})}
	for began := time.Now(); ; {
		conn, at, err := p.Dial(ctx, purpose)
		if !backend.Temporary(err) {
			r.mu.Lock()
			defer r.mu.Unlock()
			p.database.hubEndpoint = at
			r.listening.add(p.database)
			return conn, err
		}
		if time.Since(began) >= retryTime || !wait.For(ctx, time.After(retryPause)) {
			return nil, err
		}
	}
}

func lastConnectionError() *proto.Error {
	return proto.Fatalf(proto.TooManyConnections, "only one server connection is allowed, and queries need it")
}

// CheckListenerHosts ends the listeners whose connection is to a host that their database no longer leads to, or has the
// place that its queries need.
func (r *Registry) CheckListenerHosts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.listeningLocked() {
		if conn, _ := db.hub.Connection(); conn == nil {
			continue
		}
		cluster := r.servers.Hosts(db.entry).Cluster
		// Listeners need the hosts watched even when no backend is left.
		for _, p := range db.pools {
			cluster.Watch(p.Dialer, p.clients > 0)
		}
		if reason := cluster.CloseReason(db.hubEndpoint); reason != "" {
			db.dropListeners(reason)
		} else if !r.pausedLocked(db.name) && db.listenerStarvesPoolLocked() {
			db.hub.Break(lastConnectionError())
		}
	}
}

// listenerStarvesPoolLocked is for a limit that has fallen to one since the shared connection was opened.
func (db *database) listenerStarvesPoolLocked() bool {
	const patience = 2 * time.Second
	for _, p := range db.pools {
		state := p.Backends.Snapshot()
		if state.Active == 0 && state.OldestWait >= patience && p.AllowsOnlyOne() {
			return true
		}
	}
	return false
}

// dropListeners is for when the database's name may lead to another server, whose notifications they would miss.
func (db *database) dropListeners(reason string) {
	db.hub.Break(proto.Fatalf(proto.AdminShutdown, "%s", reason))
}
