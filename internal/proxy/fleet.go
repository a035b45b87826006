package proxy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/process/wait"
)

// joinFleet connects to each host list before any client comes, so that a new member can pass cancel requests on. Where
// the configuration names no user who can log in, the first client's pool joins instead. The caller holds p.mu.
func (p *Proxy) joinFleet(cfg *generation) {
	for _, envoy := range p.envoys {
		envoy.budget.Close()
	}
	p.envoys = nil
	if cfg.Fleet == "" {
		return
	}
	var joined [][]config.Host
	for _, name := range slices.Sorted(maps.Keys(cfg.Databases)) {
		entry := *cfg.Databases[name]
		entry.DBName = cmp.Or(entry.DBName, "postgres")
		user := envoyUser(cfg, &entry)
		if user == "" || slices.ContainsFunc(joined, func(hosts []config.Host) bool { return slices.Equal(hosts, entry.Hosts) }) {
			continue
		}
		envoy := &account{proxy: p, databaseName: name, user: user}
		envoy.configure(cfg, &entry)
		envoy.budget = p.ledger.Open(user, envoy, nil)
		envoy.budget.Configure(&entry, 0)
		p.envoys, joined = append(p.envoys, envoy), append(joined, entry.Hosts)
		go envoy.introduce(cfg.ServerConnectTimeout)
	}
}

func envoyUser(cfg *generation, entry *config.Database) string {
	if user := cmp.Or(entry.User, entry.AuthUser, cfg.AuthUser); user != "" {
		return user
	}
	for _, user := range slices.Sorted(maps.Keys(cfg.Passwords)) {
		if !slices.Contains(cfg.AdminUsers, user) && !slices.Contains(cfg.StatsUsers, user) {
			return user
		}
	}
	return ""
}

// introduce tries once. A failure is no news to log: the pools will meet it too, if it concerns them.
func (a *account) introduce(timeout time.Duration) {
	ctx, stop := wait.WithTimeout(a.proxy.ctx, timeout)
	defer stop()
	if at, err := a.hosts().Pick(ctx); err == nil {
		a.budget.Join(at)
	}
}

// CancelMatching serves a cancel request that has reached another member of the fleet.
func (p *Proxy) CancelMatching(matches func(key []byte) bool) bool {
	p.mu.Lock()
	keys := make([]cancelKey, 0, len(p.clients)+len(p.guests))
	for _, c := range p.clients {
		keys = append(keys, c.key)
	}
	for _, g := range p.guests {
		keys = append(keys, g.key)
	}
	p.mu.Unlock()
	var buffer []byte
	return slices.ContainsFunc(keys, func(key cancelKey) bool {
		buffer = key.appendTo(buffer[:0])
		return matches(buffer) && p.cancelHere(key)
	})
}
