package inspect

import "pooler/internal/observe/stats"

// Activity returns a row for each client that runs a statement, waits or holds a backend.
func (v *Views) Activity() []stats.Activity { return v.of.Relay.Activity() }
