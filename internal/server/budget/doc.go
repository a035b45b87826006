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
//   - A fleet's member grows only after it has announced the larger lease and then seen that all leases fit.
//   - A panic in a dial, a monitor or a callback is logged, and counts as its failure.
//   - Nothing here runs on the path of a query. Pools are told their maxima, and do the queueing and evicting.
//
// One goroutine rebalances, and each monitor connection has its own. Lock order: Tracker.mu, then package pool's locks.
// Locked in a name means Tracker.mu, which also guards every server, endpoint, place, limit and lease.
//
// # Measuring
//
// One query runs on a new connection if the last answer is over a second old, and other dials wait up to 250 ms for it.
// From half of the budget upwards, a monitor connection asks twice a second. A budget under 3 cannot spare it, so while
// clients wait, a brief connection asks once a second through the headroom. A refusal lowers the budget to what is held,
// less the headroom, and it grows back in doubling steps. If others have filled the server, only a login can tell when
// they leave.
//
// # Fleets
//
// Each member holds shared advisory locks on its monitor connection, which state its lease, its demand and its backends.
// pg_locks shows them in every database, and on a standby too. Every 200 ms, or 5 ms a member if that is longer, each
// reads them all and works out the same shares. A member shrinks before it lowers its lease. Its locks go with its
// connection, or after 10 s if its machine has vanished (PostgreSQL 14 and later). One that has had no renewal for 3 s
// serves with the connections that it has, and opens none until it has rejoined.
//
// Clients come before the lease. The headroom gives way until each member can have one backend beside its monitor. A
// member stays outside if its role or database allows fewer than 3 connections, if no backend is left, or if its clients
// have had no share for 5 s and a second for each member. While a limit is full a newcomer could not even log in to ask,
// so a busy member frees a place for 1 s after a turn of 1 to 12 s, the longer the less it is contested.
//
// A member that gets an unknown cancel key announces a digest of it, which covers its own backend and the time, so that
// another session can neither use nor replay it. The key's owner cancels the query and confirms. A member announces at
// most 32 keys at once, each for six rounds, and drops the rest.
package budget
