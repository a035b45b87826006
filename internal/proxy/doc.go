// Package proxy runs the pooler: listeners, logins, and the goroutines that link clients to backends.
//
// Guarantees:
//   - A backend has at most one client, and returns to its pool only when package session says that it is clean and
//     no cancel request is on its way to it.
//   - A backend counts against its pool until the server has closed it.
//   - A peer that does not read holds up only its own link, at the cost of a few buffers.
//   - A panic ends one connection.
//
// Each client and each backend has one goroutine that reads it. Either one takes the client's lock, feeds the
// session and writes what that plans; no write blocks. The goroutine that frees a backend sends the next waiter's
// request itself.
//
// A connection is an arrival (accept.go, login.go) until it is a client (client.go) or a guest, which is a console or
// a replication stream. A query's way is client.Receive and advance (relay.go), acquire (link.go), server.Receive
// (server.go), and release (link.go). A group is one pool, and a route leads a user's clients to it.
//
// Lock order: client.mu, then Proxy.mu, then one of server.mu and group.mu, then account.mu or another package's locks.
package proxy
