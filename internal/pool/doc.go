// Package pool lends a limited number of backends (server connections) to many
// borrowers. It knows no protocol, and the dialer is injected.
//
// Guarantees:
//
//   - A slot has at most one holder.
//   - No dial starts that would exceed a pool's size or a quota. Dials and
//     closing backends count. What a lowered limit leaves over is retired
//     as it turns idle.
//   - Waiters are served in the order that package queue gives. Each gets exactly one Grant
//     or Refuse, unless Leave returned true first.
//   - Pins leave a backend for other borrowers, unless the limit is set by hand or
//     forced, or the pool can have only one. Their waiters have a queue of their own.
//   - While the server refuses the pool's password, waiters wait for the backends that are open, and those
//     do not expire under NeedPassword.
//   - A panic in a callback is logged and costs one backend at most. If a
//     Grant that the pool itself calls panics, a Refuse follows.
//   - Pools that share a quota take idle backends from each other, and none
//     starves while the others keep releasing theirs.
//   - In a pool at full size, Take, Wait and Release take one mutex. They do not
//     allocate, read the clock, touch a timer or wake a goroutine, unless
//     Release retires its slot.
//   - The manager's work does not grow with the number of unused pools.
//   - Callbacks, but for OnDemand's, run with no pool's lock held. The only one that a method calls
//     on its caller's goroutine is Conn.Retire, so callers may hold their own locks.
//
// One manager goroutine runs timeouts and decides on dials; each dial has its
// own goroutine. Lock order: Manager.mu, then at most one Pool.mu. A function
// whose name ends in Locked needs Pool.mu, unless its comment names Manager.mu.
//
// A pool dials up to eight backends at once, each with its own deadline. After a failure it probes with one dial, 20 to
// 200 ms apart. A permanent error goes to the waiters, unless the pool's backends are still serving them. With thousands
// of pools, an unused one may be dropped up to 4 ms a pool late.
package pool
