package relay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/logging"
	"pooler/internal/proto"
)

// silent is why a backend is closed that a firewall or NAT may have forgotten. That happens to many at once, so the
// first to be found takes the pool's idle ones with it.
const silent = "a server connection of its pool has stopped answering"

// close tells the backend's clients why reading has ended, and waits until the server has closed its side.
func (b *Backend) close(ended error) {
	pooler, closedByServer := b.relay.pooler, errors.Is(ended, io.EOF)
	failure := proto.Fatalf(proto.ConnectionFailure, "the connection to the server was lost: %v", ended)
	if closedByServer {
		failure.Message = "the server closed the connection unexpectedly"
	}
	b.closeReason.CompareAndSwap(nil, &failure.Message)
	b.pool.Greetings.Expire() // The next backend may find another server.
	hadBatch := b.batch.fail()
	b.failClient(failure)
	if pooler.Config().LogDisconnections {
		pooler.Log.Info("server disconnected", logging.Disconnect(b.fields(), *b.closeReason.Load(), b.since)...)
	}
	b.input.Reset()
	if !closedByServer {
		b.terminate(hadBatch || b.protocol.Running())
	}
}

// terminate gives up on a server that does not confirm the close in time, because the pool needs the place.
func (b *Backend) terminate(running bool) {
	timeout, startedAt := instance.CloseTimeout, pool.Now()
	if *b.closeReason.Load() == silent {
		timeout = time.Second
	} else if running {
		timeout = b.relay.cancelTimeout()
	}
	b.out.Send(b.protocol.Terminate())
	b.conn.CloseWrite(timeout)
	b.conn.InterruptAfter(timeout)
	ctx, stop := context.WithTimeout(context.Background(), timeout)
	defer stop()
	if running {
		b.relay.pooler.Go(func() { b.cancelRepeatedly(ctx, func() {}) })
	}
	b.conn.AwaitClose()
	if pool.Now()-startedAt >= timeout {
		b.pool.Backends.RetireIdle(startedAt, silent)
	}
}

// cancelTimeout is how long a query is canceled for, once its client has gone.
func (r *Relay) cancelTimeout() time.Duration {
	const withoutSetting = 10 * time.Second
	return cmp.Or(r.pooler.Config().CancelWaitTimeout, withoutSetting)
}
