package proxy

import (
	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// admit counts a connection against max_client_conn, before any work is spent on its login.
func (a *arrival) admit() error {
	p := a.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := a.config.MaxClientConn; limit > 0 && p.admitted >= limit {
		return proto.Fatalf(proto.TooManyConnections, "no more connections allowed (max_client_conn)").
			WithHint("Raise max_client_conn, which is %d.", limit)
	}
	p.admitted++
	a.admitted = true
	return nil
}

// join counts an authenticated connection in its pool, if it may enter. The caller holds p.mu.
func (p *Proxy) join(databaseName, user string, credential auth.Credential) (*route, error) {
	if p.stopping != nil {
		return nil, shuttingDown()
	}
	if err := p.makeRoomFor(databaseName); err != nil {
		return nil, err
	}
	db := p.databaseFor(databaseName)
	switch {
	case db == nil:
		return nil, noSuchDatabase(databaseName)
	case db.disabled:
		return nil, proto.Fatalf(proto.CannotConnectNow, `database "%s" is disabled`, databaseName).
			WithHint("Run ENABLE on the pooler's console.")
	}
	if err := p.checkClientLimits(db.entry, db.clients, user); err != nil {
		return nil, err
	}
	r := p.routeFor(databaseName, user)
	r.group.learn(user, credential) // before addClients, which may start dials
	r.group.addClients(1)
	return r, nil
}

// checkClientLimits takes nil for the console. The caller holds p.mu, as for countUser.
func (p *Proxy) checkClientLimits(entry *config.Database, clients int, user string) error {
	exceeded := func(setting string, limit int) error {
		return proto.Fatalf(proto.TooManyConnections, "client connections exceeded (%s)", setting).
			WithHint("Raise %s, which is %d here.", setting, limit)
	}
	cfg := p.config()
	if limit := cfg.MaxClients(entry); limit > 0 && clients >= limit {
		return exceeded("max_db_client_connections", limit)
	}
	if limit := cfg.Client(user).MaxConnections; limit > 0 && p.userClients[user] >= limit {
		return exceeded("max_user_client_connections", limit)
	}
	return nil
}

func (p *Proxy) countUser(user string, n int) {
	p.userClients[user] += n
	if p.userClients[user] == 0 {
		delete(p.userClients, user)
	}
}

// Disable refuses the database's new clients.
func (p *Proxy) Disable(name string) error { return p.setDisabled(name, true) }

// Enable undoes Disable.
func (p *Proxy) Enable(name string) error { return p.setDisabled(name, false) }

func (p *Proxy) setDisabled(name string, disabled bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	db, err := p.namedDatabase(name)
	if err == nil {
		db.disabled = disabled
	}
	return err
}
