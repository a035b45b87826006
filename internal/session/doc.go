// Package session is the protocol state machine: bytes in, a Plan out. It has no sockets, and an ordinary query takes no lock.
//
// Guarantees:
//   - A client gets the replies that a direct connection would give, in the same order.
//   - A backend is releasable only when it is idle, owes nothing and holds nothing of its client's. One in any
//     doubt is not reusable.
//   - No Sync or Query of ours is sent inside a client's series that can still commit, and nothing is sent twice. A
//     series is the extended-protocol messages up to a Sync.
//   - Rows, COPY data and Bind values are streamed, and an ordinary query allocates nothing.
//
// Every request that is sent has a place in the backend's reply queue, which says whether its reply is forwarded or
// swallowed, and what to undo if the server skips it. Where the next step depends on a reply, the session stalls: it
// consumes no more of the client's bytes until the queue is empty.
//
// Package prepared decides about prepared statements, and package connstate about the rest of the connection's state.
// This package sends what they decide. One goroutine at a time may use a Session and the Backend linked to it.
//
// Counting Syncs in place of that queue would be wrong: COPY IN ignores Sync, and an error in the extended protocol
// discards everything up to the next Sync, even a simple Query. A replay and a deferred BEGIN go ahead of the client's
// first request with no Sync between, so their failure stops that request, which is then offered to another backend.
//
// # Batches
//
// A waiter whose request could share a backend queues with a batch key, and takes the waiters with the same key along in
// one write. Their settings may differ in up to eight names, but not in the role or in a value that is not ASCII. Once
// one of them needs a replay, each later one gets a replay of all that the batch has changed, so none depends on
// another's success. Each session is linked only while its own reply is read, and changes nothing before, so its request
// can queue again. A cancel request can land late, on the next request. So once one has been sent, each later reply is
// held until it is whole, and one that was canceled is dropped and runs again.
package session
