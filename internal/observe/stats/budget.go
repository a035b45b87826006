package stats

import "time"

// Budget is a snapshot of one server's connection budget.
type Budget struct {
	Server   string    // its addresses, joined by commas
	Mode     string    // "auto" or "fixed"
	Measured time.Time // zero if the server does not tell, and then so are Ceiling, Reserved and Others

	Ceiling  int // max_connections
	Reserved int // superuser_reserved_connections and reserved_connections
	Headroom int // kept free, also for a fleet's newcomers
	Others   int // held by neither this pooler nor its fleet

	Fleet       string // empty outside one
	Members     int    // this pooler included; 0 while it has no lease
	FleetLeased int    // by the other members

	Allowed int // what this pooler may hold
	Ours    int // what it holds, Helpers included
	Helpers int // connections that belong to no pool
	Free    int // what it may still open
	Pools   []BudgetPool
}

// BudgetPool is one pool's part in a Budget.
type BudgetPool struct {
	Database, User string
	Connections    int
	Demand         int // what it would use without a budget
}
