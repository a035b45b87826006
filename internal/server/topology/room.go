package topology

import "errors"

// ErrNoRoom from a DialFunc sends the dial on to the next endpoint, and is not held against this one.
var ErrNoRoom = errors.New("no room")

// Lists reports whether the hosts still lead to an endpoint, whatever its role and health.
func (c *Cluster) Lists(e Endpoint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := find(c.hosts, e.Host, e.Port)
	return h != nil && (!h.needsLookup() || !c.resolver.dropped(e.Host, e.Addr))
}
