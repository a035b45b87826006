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
//
// Applications that hold no backend are in a heap, and the few that do are compared one by one, since their time grows.
// One that has got nothing for a second, and for eight of its own transactions, is served out of turn. A request that
// queues again keeps its place and its timeout. A queue counts as draining if it has shrunk by a tenth, and a backlog
// from a pause or an outage has ten times as long to clear, up to a minute, unless it grows by half.
package queue
