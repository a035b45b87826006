// Package netio reads and writes relayed sockets with as few system calls and wake-ups as it can.
//
// A Conn has one reader, the goroutine in Serve, and holds no buffer while it waits. Any goroutine may Send,
// and Send never blocks: what the socket does not take goes to a backlog, and the sender's part is to wait for
// Drained before it reads more. Bytes are written in the order of the calls.
//
// On Linux the reads and writes are raw system calls, and a Batcher can make many writes in one. Elsewhere, and for a stream that is not a socket, they go
// through net.Conn.
//
// # Why it is built so
//
// net.Conn.Read tries the socket before it waits, which nearly always fails. Serve stays inside one RawConn.Read
// callback, and waits straight after a short read. A close that arrives with the last bytes then raises no event, so it
// does read again unless those bytes will be answered, and the janitor catches what is left. Raw recvfrom and sendto
// skip the scheduler's bookkeeping, and do not wake the runtime's monitor thread.
//
// Each write wakes a process, which would take our core before the next write. So a Batcher lets every runnable
// goroutine go first, and then submits their small writes in one io_uring call, holding each connection's lock
// meanwhile. While batches stay small, writes go directly.
package netio
