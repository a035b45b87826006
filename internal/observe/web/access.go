package web

import (
	"errors"
	"hash/maphash"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

var (
	errNoLogin       = errors.New("give the password of one of admin_users or stats_users")
	errTooManyLogins = errors.New("too many failed logins; try again in a moment")
)

// authorize returns nil if the request may see clients' names.
func (s *site) authorize(r *http.Request) error {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is not loopback
	from := peer.Addr().Unmap()
	if from.IsLoopback() && namesLoopback(r.Host) && !isForwarded(r.Header) {
		return nil
	}
	user, password, given := r.BasicAuth()
	if !given {
		return errNoLogin
	}
	// The limit comes before the check, or a refused attempt would still learn the answer.
	if !s.limiter.take(from, time.Now()) {
		return errTooManyLogins
	}
	if !s.source.IsConsoleUser(r.Context(), user, password, from) {
		// The log omits the user's name, which may be a password in the wrong field.
		s.log.Warn("a login to the status page failed", zap.Stringer("addr", from))
		return errNoLogin
	}
	s.limiter.refund(from)
	return nil
}

// namesLoopback is false for another site's page that has pointed its own name at this machine (DNS rebinding).
func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	addr, _ := netip.ParseAddr(name)
	return addr.IsLoopback() || strings.EqualFold(name, "localhost")
}

// isForwarded spots a reverse proxy on this machine, whose visitors may be anywhere.
func isForwarded(header http.Header) bool {
	for name := range header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}

// login makes a browser ask for the password, which it then sends with each of the page's requests.
func (s *site) login(w http.ResponseWriter, r *http.Request) {
	switch err := s.authorize(r); {
	case err == nil:
		w.Header().Set("Location", "./") // http.Redirect would drop a reverse proxy's prefix
		w.WriteHeader(http.StatusSeeOther)
	case errors.Is(err, errTooManyLogins):
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="pooler", charset="UTF-8"`)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	}
}

const (
	loginBurst    = 5
	loginInterval = time.Second
	loginBuckets  = 64
)

// loginLimiter limits the rate of password checks. Addresses share a fixed number of token buckets, so that neither memory nor the total
// rate grows with the number of addresses.
type loginLimiter struct {
	seed maphash.Seed

	mu   sync.Mutex
	full [loginBuckets]time.Time // full holds the time at which each bucket is full again.
}

func (l *loginLimiter) bucketLocked(from netip.Addr) *time.Time {
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host has a whole /64
	return &l.full[maphash.Comparable(l.seed, network)%loginBuckets]
}

// take reports whether the address may have a password checked now.
func (l *loginLimiter) take(from netip.Addr, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.bucketLocked(from)
	owed := max(full.Sub(now), 0) + loginInterval
	if owed > loginBurst*loginInterval {
		return false
	}
	*full = now.Add(owed)
	return true
}

// refund returns the token, so that a right password does not count against the limit.
func (l *loginLimiter) refund(from netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.bucketLocked(from)
	*full = full.Add(-loginInterval)
}
