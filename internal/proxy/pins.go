package proxy

import "pooler/internal/stats"

// Pins returns a row for each client that keeps its backend between transactions.
func (p *Proxy) Pins() []stats.Pin { return nil }
