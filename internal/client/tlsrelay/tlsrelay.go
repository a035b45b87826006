// Package tlsrelay keeps TLS clients connected through a takeover. The state of TLS cannot leave its process, so the old
// process goes on encrypting, and the new one gets the plain bytes on a socket pair. To the new process that is a client's
// socket like any other, so a later takeover passes it on, and a client never has more than one relay.
//
// It guarantees that:
//   - a side that does not read holds up only its own client, at the cost of a few buffers;
//   - when one side closes, the other gets the bytes that came before, and then the close;
//   - a relay ends within seconds of the pooler's close, even if the client does not read.
package tlsrelay

import (
	"context"
	"sync/atomic"
	"time"

	"pooler/internal/netio"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
)

// Relays is all the relays of one process. They outlast its pools. Any goroutine may use it.
type Relays struct {
	pooler  *instance.Instance
	running atomic.Int64
}

// New returns an empty set.
func New(pooler *instance.Instance) *Relays { return &Relays{pooler: pooler} }

// Len counts the clients that are relayed.
func (r *Relays) Len() int { return int(r.running.Load()) }

// Wait returns once no client is relayed, or ctx has ended.
func (r *Relays) Wait(ctx context.Context) {
	const interval = 200 * time.Millisecond
	for r.Len() > 0 && wait.For(ctx, time.After(interval)) {
	}
}

// Start takes over a client that nobody reads, and the pair whose other end the new process has.
func (r *Relays) Start(client *netio.Conn, pair *Pair) {
	r.running.Add(1)
	pair.closeFarEnd()
	client.Resume()
	pooler := netio.New(pair.near)
	requestsEnded := make(chan struct{})
	r.pooler.Go(func() {
		defer close(requestsEnded)
		defer pooler.CloseWrite(instance.CloseTimeout)
		_ = client.Serve(requests{pooler}) // However the client has gone, the pooler is told next.
	})
	r.pooler.Go(func() {
		defer r.running.Add(-1)
		defer func() {
			client.Interrupt()
			<-requestsEnded
			pooler.Close(0)
			client.Close(instance.CloseTimeout)
		}()
		_ = pooler.Serve(replies{client, pair}) // However the pooler has gone, the client is told next.
	})
}

// requests passes the client's bytes to the pooler.
type requests struct{ pooler *netio.Conn }

func (r requests) Receive(data []byte) netio.Next {
	r.pooler.Send(data)
	if drained := r.pooler.Drained(); drained != nil {
		<-drained // A close by the pooler ends this wait too.
	}
	return netio.Again
}

// replies passes the pooler's bytes to the client.
type replies struct {
	client *netio.Conn
	pair   *Pair
}

func (r replies) Receive(data []byte) netio.Next {
	r.client.Send(data)
	// Once the pooler has closed, what is left fits in a socket's buffer, and so needs no limit.
	for drained := r.client.Drained(); drained != nil && !r.pair.farEndIsClosed(); drained = r.client.Drained() {
		select {
		case <-drained:
		case <-time.After(time.Second):
		}
	}
	return netio.Again
}
