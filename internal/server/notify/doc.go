// Package notify shares one server connection among all the listeners of a database.
//
// It guarantees that:
//   - a listener gets the notifications of its channels in the server's order, and is told if it may have missed one;
//   - what was committed before a Subscribe is delivered before that call's Subscribed;
//   - a connection that goes silent is given up within 8 seconds, and every wait has a bound if the Dialer has one;
//   - a new listener whose connection fails before the answer gets a second connection, since it has missed nothing;
//   - a request that the server refuses fails only the listener that made it;
//   - a panic is logged, and at worst ends the connection as any other failure does;
//   - there is at most one connection, and neither a connection nor a goroutine soon after the last listener leaves;
//   - no method of a Hub blocks or calls a listener, so they may be called under a lock that the callbacks take.
//
// The connection uses SQL_ASCII, so the server converts nothing, and package charset converts for each client. After 3
// quiet seconds it sends a Sync as a heartbeat, and it is given up when the server owes an answer for 5 s.
package notify
