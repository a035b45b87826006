// Package queue decides which of a pool's waiters gets the next backend, and which have waited too long.
//
// Guarantees:
//   - Each application has a queue of its own, in the order of arrival. The next backend goes to the application that
//     has had the least backend time for its weight, running transactions included.
//   - Time counts only while the pool is short of backends, so no application saves up credit or debt in quiet times.
//   - A free backend is refused to a waiter only for its application's maximum, or for another's reservation.
//   - An application that is below its maximum is served sooner or later, whatever it holds already.
//   - Only an application whose wait stays above its target is shed. A queue that is draining is not, nor is one that a
//     pause or an outage has left.
//   - Choosing a waiter allocates nothing, and its cost does not depend on the number of waiters.
//
// The package has no lock, socket or clock. Its caller gives it the time, and makes one call at a time.
package queue
