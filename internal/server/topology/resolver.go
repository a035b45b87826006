package topology

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
)

// Resolver caches the addresses of host names, and refreshes those in use. Any goroutine may call its methods.
type Resolver struct {
	log             *zap.Logger
	ctx             context.Context // ctx ends at Close.
	cancel          context.CancelFunc
	running         sync.WaitGroup
	settingsChanged chan struct{} // settingsChanged wakes watchZones.

	mu       sync.Mutex
	settings dnsSettings
	entries  map[string]*dnsEntry
	serials  map[string]uint32 // serials has each zone's latest serial number.
}

type dnsSettings struct {
	resolvConf                       string
	ttl, failureTTL, zoneCheckPeriod time.Duration
}

// NewResolver returns a resolver that the caller configures, and later closes.
func NewResolver(log *zap.Logger) *Resolver {
	r := &Resolver{log: log, settingsChanged: make(chan struct{}, 1), entries: map[string]*dnsEntry{}, serials: map[string]uint32{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(r.watchZones)
	return r
}

// Configure applies the DNS settings. If they have changed, every name is looked up again.
func (r *Resolver) Configure(s *config.Settings) {
	settings := dnsSettings{s.ResolvConf, s.DNSMaxTTL, s.DNSNxdomainTTL, s.DNSZoneCheckPeriod}
	r.mu.Lock()
	defer r.mu.Unlock()
	if settings == r.settings {
		return
	}
	r.settings = settings
	clear(r.serials)
	signal(r.settingsChanged)
	for _, entry := range r.entries {
		signal(entry.refresh)
	}
}

// Close ends all lookups, and waits for them.
func (r *Resolver) Close() {
	r.mu.Lock()
	r.cancel() // The lock keeps useLocked from starting a goroutine afterwards.
	r.mu.Unlock()
	r.running.Wait()
}

// Hosts lists the cached names in order.
func (r *Resolver) Hosts() []stats.DNSHost {
	r.mu.Lock()
	defer r.mu.Unlock()
	var rows []stats.DNSHost
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		entry := r.entries[name]
		rows = append(rows, stats.DNSHost{Name: name, TTL: time.Until(entry.due), Addrs: slices.Clone(entry.usable())})
	}
	return rows
}

// lookup returns at least one address, sorted. It waits only for a name's first answer.
func (r *Resolver) lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	r.mu.Lock()
	entry := r.useLocked(name)
	r.mu.Unlock()
	select {
	case <-entry.ready:
	case <-ctx.Done():
		return nil, lookupFailure(name, ctx.Err())
	case <-r.ctx.Done():
		return nil, lookupFailure(name, r.ctx.Err())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if addrs := entry.usable(); addrs != nil {
		return addrs, nil
	}
	return nil, lookupFailure(name, entry.err)
}

func lookupFailure(name string, cause error) error {
	return fmt.Errorf("server DNS lookup failed: %s: %w", name, cause)
}

// cached is lookup without the wait, and starts none: a host that no dial reaches costs no query.
func (r *Resolver) cached(name string) []netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries[name] == nil {
		return nil
	}
	return r.useLocked(name).usable()
}

// dropped reports whether the name is known to have other addresses only.
func (r *Resolver) dropped(name string, addr netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	addrs := r.useLocked(name).addrs
	return addrs != nil && !slices.Contains(addrs, addr)
}

// useLocked returns the name's entry, and keeps it fresh for a while.
func (r *Resolver) useLocked(name string) *dnsEntry {
	entry := r.entries[name]
	if entry == nil {
		entry = &dnsEntry{name: name, due: time.Now(), ready: make(chan struct{}), refresh: make(chan struct{}, 1)}
		r.entries[name] = entry
		if r.ctx.Err() == nil {
			r.running.Go(func() { r.watch(entry) })
		}
	}
	entry.used = true
	return entry
}

func (r *Resolver) currentSettings() dnsSettings {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settings
}

// sleep waits for the timer or a signal, and returns false at Close.
func (r *Resolver) sleep(timer <-chan time.Time, wake <-chan struct{}) bool {
	select {
	case <-timer:
	case <-wake:
	case <-r.ctx.Done():
	}
	return r.ctx.Err() == nil
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
