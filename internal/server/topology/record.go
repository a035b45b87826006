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
	minRefresh  = 100 * time.Millisecond // so that a TTL of 0 does not flood the name server
	forgetAfter = time.Minute            // of no use
)

// errLookupPanicked is no *proto.Error, so that a dial goes on to the next host as after any failed lookup.
var errLookupPanicked = errors.New("internal error in the pooler; see its log")

// record is what is known of one name. The resolver's lock owns its fields.
type record struct {
	name    string
	ready   chan struct{} // closed when the first lookup has ended
	refresh chan struct{} // asks for a lookup before it is due

	addrs  []netip.Addr // of the latest lookup that worked; sorted, and never changed in place
	err    error        // of the latest lookup
	due    time.Time
	used   bool      // since the latest lookup; a flag spares each use a reading of the clock
	usedAt time.Time // when used was last seen set
}

// usable returns the addresses for a new connection. The old ones outlast a name server's outage, but not its word
// that the name is gone.
func (rec *record) usable() []netip.Addr {
	if errors.Is(rec.err, errNoSuchHost) {
		return nil
	}
	return rec.addrs
}

// watch looks a name up whenever that is due, until nobody uses it.
func (r *Resolver) watch(rec *record) {
	ttl := r.update(rec)
	close(rec.ready)
	for r.sleep(time.After(ttl), rec.refresh) && r.keep(rec, time.Now()) {
		ttl = r.update(rec)
	}
}

// update does one lookup, and returns how long its result is good for.
func (r *Resolver) update(rec *record) time.Duration {
	settings := r.currentSettings()
	addrs, err := []netip.Addr(nil), errLookupPanicked // These stay if the lookup does not return.
	_ = panics.Catch(r.log, func() { addrs, err = lookupAddrs(r.ctx, settings.resolvConf, rec.name) })
	ttl := max(settings.ttl, minRefresh)
	r.mu.Lock()
	old, wasWorking := rec.addrs, rec.addrs != nil && rec.err == nil
	if err == nil {
		rec.addrs = addrs
	} else {
		ttl = max(settings.failureTTL, minRefresh)
	}
	rec.err, rec.due = err, time.Now().Add(ttl)
	r.mu.Unlock()
	switch {
	case err != nil && wasWorking && r.ctx.Err() == nil:
		r.log.Warn("DNS refresh failed", zap.String("host", rec.name), zap.Error(err))
	case err == nil && old != nil && !slices.Equal(old, addrs):
		r.log.Info("DNS addresses changed", zap.String("host", rec.name), zap.Stringers("addresses", addrs))
	}
	return ttl
}

// keep removes a record that has gone out of use, and reports whether it stays.
func (r *Resolver) keep(rec *record, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec.used {
		rec.used, rec.usedAt = false, now
	}
	if now.Sub(rec.usedAt) < forgetAfter {
		return true
	}
	delete(r.records, rec.name)
	return false
}
