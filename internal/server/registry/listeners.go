package registry

import (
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

// dialListener opens the shared connection, which passes text on unconverted.
func (p *Pool) dialListener(ctx context.Context) (*backend.Conn, error) {
	const retryPause = 100 * time.Millisecond
	r := p.registry
	ctx, stop := wait.WithTimeout(ctx, r.pooler.Config().ServerConnectTimeout)
	defer stop()
	for {
		conn, at, err := p.Dial(ctx, upstream.Purpose{Settings: upstream.Named(ListenerName, proto.Setting{Name: "client_encoding", Value: "SQL_ASCII"})})
		if !backend.Temporary(err) {
			r.mu.Lock()
			defer r.mu.Unlock()
			p.database.hubEndpoint = at
			r.listening.add(p.database)
			return conn, err
		}
		if !wait.For(ctx, time.After(retryPause)) {
			return nil, err
		}
	}
}

// CheckListenerHosts ends the listeners whose connection is to a host that their database no longer leads to.
func (r *Registry) CheckListenerHosts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.listeningLocked() {
		if conn, _ := db.hub.Connection(); conn == nil {
			continue
		}
		cluster := r.servers.Cluster(db.entry)
		// Listeners need the hosts watched even when no backend is left.
		for _, p := range db.pools {
			cluster.Watch(p.Dialer, p.clients > 0)
		}
		if reason := cluster.CloseReason(db.hubEndpoint); reason != "" {
			db.dropListeners(reason)
		}
	}
}

// dropListeners is for when the database's name may lead to another server, whose notifications they would miss.
func (db *database) dropListeners(reason string) {
	db.hub.Break(proto.Fatalf(proto.AdminShutdown, "%s", reason))
}
