// Package backend opens connections to a PostgreSQL server, runs the pooler's own queries and cancels clients'.
//
// A connection is handed over logged in and idle, with nothing read beyond ReadyForQuery, no
// deadline and no goroutine. The context bounds every step, and a failure leaves no socket open.
// The server is not trusted: its messages are bounded in size and checked for their order.
package backend
