package connstate

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Shared is what the clients of one pool have in common. The zero value is a new pool's.
type Shared struct {
	// listenPins is set while the shared connection for LISTEN fails, so that a listener needs a pin.
	listenPins atomic.Bool
	// multiplexed is set if the server is itself a transaction pooler.
	multiplexed atomic.Bool
	// setConfigWorks is set if the latest replay that has tried set_config was allowed to.
	setConfigWorks atomic.Bool
	denials        denials

	// hasReaders is set once a client has called lastval or currval.
	hasReaders atomic.Bool
	// trialDiscards counts the times that sequence values were discarded before any reader came.
	trialDiscards atomic.Int64
	// lingers counts how many more times a backend may wait for a reader.
	lingers atomic.Int64

	// mu guards the names of the custom settings that functions set, and the digest of pg_proc when they were read.
	mu             sync.Mutex
	custom         []string
	routinesDigest string
}

func (sh *Shared) customNames() (names []string, routinesDigest string) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return slices.Clone(sh.custom), sh.routinesDigest
}

func (sh *Shared) learnCustomNames(names []string, routinesDigest string) {
	const maxCustomNames = 256
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.routinesDigest = routinesDigest
	for _, name := range names {
		if at, known := slices.BinarySearch(sh.custom, name); !known && len(sh.custom) < maxCustomNames {
			sh.custom = slices.Insert(sh.custom, at, name)
		}
	}
}
