// Package netio reads and writes relayed sockets with as few system calls and wake-ups as it can.
//
// A Conn has one reader, the goroutine in Serve, and holds no buffer while it waits. Any goroutine may Send,
// and Send never blocks: what the socket does not take goes to a backlog, and the sender's part is to wait for
// Drained before it reads more. Bytes are written in the order of the calls.
//
// On Linux the reads and writes are raw system calls, and a Batcher can make many writes in one. Elsewhere, and for a stream that is not a socket, they go
// through net.Conn.
package netio
