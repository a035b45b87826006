package budget

import (
	"sync"
	"time"

	"pooler/internal/process/panics"
)

// Of thousands of consumers, few have or want a connection at one time. Those are active, and the tracker looks at no other.

// demandMemory keeps a share from following every pause between transactions.
const demandMemory = time.Second

// demandKey names the pools of one host list that one limit may apply to.
type demandKey struct {
	hosts string
	who   subject
}

// wokenConsumers has the consumers whose pools have come to want a backend. Its lock comes after all others.
type wokenConsumers struct {
	signal chan struct{}

	mu        sync.Mutex
	consumers []*Consumer
}

// wake makes the tracker activate the consumer soon. It runs under the pool's locks, so it cannot take Tracker.mu.
func (c *Consumer) wake() {
	if c.awake.Swap(true) {
		return
	}
	w := &c.tracker.woken
	w.mu.Lock()
	defer w.mu.Unlock()
	w.consumers = append(w.consumers, c)
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

func (w *wokenConsumers) takeAll() []*Consumer {
	w.mu.Lock()
	defer w.mu.Unlock()
	consumers := w.consumers
	w.consumers = nil
	return consumers
}

func (t *Tracker) activateWokenLocked() {
	for _, c := range t.woken.takeAll() {
		if c.isOpenLocked() {
			c.activateLocked(time.Now())
			c.takeLatestShareLocked()
		}
	}
}

// activateLocked also samples the consumer's demand.
func (c *Consumer) activateLocked(now time.Time) {
	if !c.isOpenLocked() {
		return
	}
	c.awake.Store(true)
	c.tracker.active[c] = struct{}{}
	c.sampleDemandLocked(now)
}

// deactivateIdleLocked lets go of the consumers that have no place and no demand, and whose logins no monitor needs.
func (t *Tracker) deactivateIdleLocked(now time.Time) {
	needed := t.connectedConsumersLocked()
	for c := range t.active {
		_, isNeeded := needed[c]
		if isNeeded || c.want > 0 || c.pool == nil {
			continue
		}
		c.awake.Store(false)
		delete(t.active, c)
		c.sampleDemandLocked(now) // A demand from just before has woken nobody.
		if c.want > 0 {
			c.activateLocked(now)
		}
	}
}

// connectedConsumersLocked returns the consumers that have a place, and for each endpoint one that can log in there.
func (t *Tracker) connectedConsumersLocked() consumerSet {
	consumers := make(consumerSet, len(t.places)+len(t.endpoints)+1)
	for p := range t.places {
		if p.consumer.isOpenLocked() {
			consumers[p.consumer] = struct{}{}
		}
	}
	for _, e := range t.endpoints {
		c := e.anyLogin()
		if c != nil {
			consumers[c] = struct{}{}
		}
	}
	return consumers
}

func (c *Consumer) sampleDemandLocked(now time.Time) {
	if c.pool == nil {
		return
	}
	n := c.want // After a panic the last sample stands.
	_ = panics.Catch(c.tracker.log, func() { n = c.pool.Demand() })
	if n >= c.want || now.Sub(c.wantAt) > demandMemory {
		c.setWantLocked(n)
		c.wantAt = now
	}
}

// setWantLocked keeps the tracker's totals in step, so that no balance has to add them up.
func (c *Consumer) setWantLocked(n int) {
	if n == c.want {
		return
	}
	wants := c.tracker.wants
	for _, who := range c.subjectsLocked() {
		key := demandKey{c.hosts, who}
		wants[key] += n - c.want
		if wants[key] == 0 {
			delete(wants, key)
		}
	}
	c.want = n
}
