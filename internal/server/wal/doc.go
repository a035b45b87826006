// Package wal knows how far each of a database's standbys has replayed what its primary has committed.
//
// Guarantees:
//   - A Position covers every commit that the primary had acknowledged when Await was called, asynchronous ones too.
//   - A Host covers a Position only if it is known to replay that primary's own timeline.
//   - A Host stands for one connection to one server in one role, so a restart or a promotion ends it.
//   - One question to the primary serves every read that is waiting for one.
//   - Every wait ends. A standby that keeps missing is not waited for until it has caught up.
//   - It needs no privilege, and qualifies every name.
//
// It has no connection or goroutine of its own: package topology's watchers lend theirs. Locked in a name means
// Tracker.mu, which guards the hosts and the rounds too. No waiter is called with it held.
//
// The primary's insert position is read after a request has arrived, and the standbys that lack it are polled. A standby
// also has all commits if its oldest running transaction is past the primary's newest, which holds when the WAL ends in
// records that nobody flushes. Lag is the age of the oldest commit that a standby lacks, by the pooler's clock. It may
// read up to 50 ms too high under load, and 500 ms at rest.
package wal
