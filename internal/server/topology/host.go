package topology

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

const firstBackoff = 100 * time.Millisecond

// host is one entry of a database's list.
type host struct {
	Endpoint // The Endpoint has an Addr only if the entry is an address.

	// The cluster's lock owns the rest.
	last     netip.Addr              // The latest attempt went to this address.
	backoffs map[netip.Addr]*backoff // The zero key stands for the Unix socket, or the name's lookup.
	history  map[netip.Addr]history
}

// backoff is what is remembered of an endpoint's failures since it last worked.
type backoff struct {
	reason      string
	delay       time.Duration
	at, retryAt time.Time
}

// candidate is an endpoint that a dial may try.
type candidate struct {
	Endpoint
	host     *host
	roleRank int // roleRank is the rank that its role gives it while it is healthy.
}

// These are the ranks after the best, which is 0.
const (
	secondBest = iota + 1
	lastResort
)

func newHost(name string, port int) *host {
	addr, _ := netip.ParseAddr(name) // Anything else is a name or a directory.
	return &host{Endpoint: Endpoint{name, port, addr}, backoffs: map[netip.Addr]*backoff{}, history: map[netip.Addr]history{}}
}

// candidates pairs the host with its sorted addresses, starting after the one used last, and forgets all others.
func (h *host) candidates(addrs []netip.Addr) []candidate {
	if len(addrs) == 0 {
		return []candidate{{Endpoint: h.Endpoint, host: h}}
	}
	maps.DeleteFunc(h.backoffs, func(addr netip.Addr, _ *backoff) bool { return !slices.Contains(addrs, addr) })
	maps.DeleteFunc(h.history, func(addr netip.Addr, _ history) bool { return !slices.Contains(addrs, addr) })
	var list []candidate
	for _, addr := range startingAt(addrs, slices.Index(addrs, h.last)+1) {
		list = append(list, candidate{Endpoint: Endpoint{h.Host, h.Port, addr}, host: h})
	}
	return list
}

func startingAt[T any](list []T, i int) []T { return slices.Concat(list[i:], list[:i]) }

// rank orders candidates: the lower, the sooner it is tried.
func (c candidate) rank(now time.Time) int {
	if b := c.host.backoffs[c.Addr]; b != nil && now.Before(b.retryAt) {
		return lastResort
	}
	return c.roleRank
}

// begin notes that an attempt begins. One at a time is enough to learn whether a failed endpoint is back.
func (c candidate) begin(now time.Time) {
	c.host.last = c.Addr
	if b := c.host.backoffs[c.Addr]; b != nil && !now.Before(b.retryAt) {
		b.retryAt = now.Add(silenceTimeout + b.delay)
	}
}

// fail backs off for at most limit, and reports whether the reason is a new one.
func (c candidate) fail(reason string, began time.Time, limit time.Duration) (isNew bool) {
	b := c.host.backoffs[c.Addr]
	if b == nil {
		b = &backoff{}
		c.host.backoffs[c.Addr] = b
	}
	if began.After(b.at) { // Attempts that fail together count once.
		b.delay = min(max(2*b.delay, firstBackoff), limit)
	}
	isNew = reason != b.reason
	b.reason, b.at = reason, time.Now()
	b.retryAt = b.at.Add(b.delay)
	return isNew
}
