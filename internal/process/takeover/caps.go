package takeover

import (
	"cmp"
	"maps"
	"sync"
)

// caps decides how many server connections each pool may have in this process. An older process grants it places, and
// it grants some of those to a newer one. Any goroutine may use it.
type caps struct {
	// set is the registry's SetCaps.
	set func(capOf func(database, user string) int)

	// mu guards the rest. Each map but shares is replaced and never changed.
	mu sync.Mutex
	// granted is what the older process allows this one and all newer ones together. Other pools have no cap.
	granted map[Pool]int
	// shares is nil unless a newer process runs. Then own has this one's part, and other pools get nothing.
	shares map[Pool]*Share
	own    map[Pool]int
	// newer is what the newer process last reported, with Open raised to what it may have opened since.
	newer map[Pool]Usage
}

// closeAll allows nothing, until the older process has made its first grant.
func (c *caps) closeAll() { c.set(func(string, string) int { return 0 }) }

// follow obeys the older process. nil means that it has gone.
func (c *caps) follow(granted map[Pool]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.granted = granted
	c.applyLocked()
}

// beginSharing holds each pool to what it has open.
func (c *caps) beginSharing(usage map[Pool]Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shares, c.own = map[Pool]*Share{}, map[Pool]int{}
	for name, ours := range usage {
		c.own[name] = ours.Open
	}
	c.applyLocked()
}

// endSharing is for when the newer process has failed.
func (c *caps) endSharing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shares, c.own, c.newer = nil, nil, nil
	c.applyLocked()
}

// divide sets this process's caps, and returns the newer one's. theirs must have been reported under the previous ones.
func (c *caps) divide(ours, theirs map[Pool]Usage, ourTurn bool) (theirCaps map[Pool]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A pool that only the older process has must be capped in the newer one too.
	pools := maps.Clone(ours)
	for name := range c.granted {
		pools[name] = ours[name]
	}
	own, theirCaps, newer := map[Pool]int{}, map[Pool]int{}, map[Pool]Usage{}
	maps.Copy(newer, theirs)
	for name, usage := range pools {
		share := cmp.Or(c.shares[name], new(Share))
		c.shares[name] = share
		grantedBefore := share.granted
		if size, limited := c.granted[name]; limited && size != Unlimited {
			own[name], theirCaps[name] = share.NextWithin(size, usage, c.own[name], theirs[name], ourTurn)
		} else {
			own[name], theirCaps[name] = share.Next(usage, c.own[name], theirs[name], ourTurn)
		}
		reported := theirs[name]
		reported.Open = max(reported.Open, grantedBefore, theirCaps[name])
		newer[name] = reported
	}
	c.own, c.newer = own, newer
	c.applyLocked()
	return theirCaps
}

// withNewer turns this process's usage into that of it and all newer ones, for the older process. A place counts as open
// until it is certain that none of them will use it.
func (c *caps) withNewer(usage map[Pool]Usage) map[Pool]Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, theirs := range c.newer {
		ours := usage[name]
		usage[name] = Usage{
			Size: cmp.Or(theirs.Size, ours.Size), Open: max(ours.Open, c.own[name]) + theirs.Open,
			Demand: ours.Demand + theirs.Demand, Kept: ours.Kept + theirs.Kept,
		}
	}
	return usage
}

func (c *caps) applyLocked() {
	granted, own := c.granted, c.own
	if granted == nil && own == nil {
		c.set(nil)
		return
	}
	c.set(func(database, user string) int {
		name := Pool{database, user}
		if own != nil {
			return own[name]
		}
		if limit, limited := granted[name]; limited {
			return limit
		}
		return Unlimited
	})
}
