// Package budget keeps the connections to each server within what that server has left.
//
// Guarantees:
//
//   - Every connection holds a place from before its dial until its socket is closed. A pool's dial starts only if the
//     server, the role and the database all have room, or if it is the probe dial that finds that out.
//   - A helper connection never waits for a client to finish: it may borrow from the headroom, and the pools pay back.
//   - Watchers and the monitor never keep a pool from its last connection. A fleet's member gives up its lease instead.
//   - Its SQL qualifies every name, ignores the defaults of roles and databases, and does without what a server refuses.
//   - The cost of a dial does not grow with the number of pools.
//   - A server that is less than half full sees no extra connection and no periodic query, except in a fleet.
//   - A server whose databases have no clients is sent nothing. A fleet's member leaves it, with all its connections.
//   - A fleet's member grows only after it has announced the larger lease and then seen that all leases fit.
//   - A panic in a dial, a monitor or a callback is logged, and counts as its failure.
//   - Nothing here runs on the path of a query. Pools are told their maxima, and do the queueing and evicting.
//
// One goroutine rebalances, and each monitor connection has its own. Lock order: Tracker.mu, then package pool's locks.
// Locked in a name means Tracker.mu, which also guards every server, endpoint, place, limit and lease.
package budget
