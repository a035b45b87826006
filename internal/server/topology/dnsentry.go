package topology

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"pooler/internal/process/panics"

	"go.uber.org/zap"
)

const (
	minRefresh  = 100 * time.Millisecond // A TTL of 0 must not flood the name server.
	forgetAfter = time.Minute            // A name that goes unused for this long is dropped.
)

// errLookupPanicked is no *proto.Error, so that a dial goes on to the next host as after any failed lookup.
var errLookupPanicked = errors.New("internal error in the pooler; see its log")

// dnsEntry is what is known of one name. The resolver's lock owns its fields.
type dnsEntry struct {
	name    string
	ready   chan struct{} // ready is closed when the first lookup has ended.
	refresh chan struct{} // refresh asks for a lookup before it is due.

	addrs  []netip.Addr // addrs come from the latest lookup that worked. They are sorted, and never changed in place.
	err    error        // err comes from the latest lookup.
	due    time.Time
	used   bool      // The name has been used since the latest lookup. A flag spares each use a reading of the clock.
	usedAt time.Time // usedAt is when used was last seen set.
}

// usable returns the addresses for a new connection. The old ones outlast a name server's outage, but not its answer that
// the name is gone.
func (entry *dnsEntry) usable() []netip.Addr {
	if errors.Is(entry.err, errNoSuchHost) {
		return nil
	}
	return entry.addrs
}

// watch looks a name up whenever that is due, until nobody uses it.
func (r *Resolver) watch(entry *dnsEntry) {
	ttl := r.update(entry)
	close(entry.ready)
	for r.sleep(time.After(ttl), entry.refresh) && r.keep(entry, time.Now()) {
		ttl = r.update(entry)
	}
}

// update does one lookup, and returns how long its result is good for.
func (r *Resolver) update(entry *dnsEntry) time.Duration {
	settings := r.currentSettings()
	addrs, err := []netip.Addr(nil), errLookupPanicked // These stay if the lookup does not return.
	_ = panics.Catch(r.log, func() { addrs, err = lookupAddrs(r.ctx, settings.resolvConf, entry.name) })
	ttl := max(settings.ttl, minRefresh)
	r.mu.Lock()
	old, wasWorking := entry.addrs, entry.addrs != nil && entry.err == nil
	if err == nil {
		entry.addrs = addrs
	} else {
		ttl = max(settings.failureTTL, minRefresh)
	}
	entry.err, entry.due = err, time.Now().Add(ttl)
	r.mu.Unlock()
	switch {
	case err != nil && wasWorking && r.ctx.Err() == nil:
		r.log.Warn("DNS refresh failed", zap.String("host", entry.name), zap.Error(err))
	case err == nil && old != nil && !slices.Equal(old, addrs):
		r.log.Info("DNS addresses changed", zap.String("host", entry.name), zap.Stringers("addresses", addrs))
	}
	return ttl
}

// keep removes an entry that has gone out of use, and reports whether it stays.
func (r *Resolver) keep(entry *dnsEntry, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry.used {
		entry.used, entry.usedAt = false, now
	}
	if now.Sub(entry.usedAt) < forgetAfter {
		return true
	}
	delete(r.entries, entry.name)
	return false
}
