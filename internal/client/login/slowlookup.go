package login

import (
	"context"
	"errors"
	"os"
	"time"

	"pooler/internal/process/panics"
)

// slowLookup is how long auth_query may take before its login counts as waiting for the server.
const slowLookup = 500 * time.Millisecond

type lookupFunc = func(ctx context.Context, user string) (secret string, found bool, err error)

// watchedLookup keeps the logins that wait for one database from using up the places of all. A client that gives up and
// tries again would otherwise leave one behind each time.
func (c *Conn) watchedLookup(lookUp lookupFunc) lookupFunc {
	return func(ctx context.Context, user string) (string, bool, error) {
		watched := make(chan struct{})
		timer := time.AfterFunc(slowLookup, func() {
			defer close(watched)
			_ = panics.Catch(c.acceptor.pooler.Log, c.watchClient) // The login goes on unwatched.
		})
		defer func() {
			if !timer.Stop() {
				c.endWatch(watched)
			}
		}()
		return lookUp(ctx, user)
	}
}

// watchClient ends the login if the client leaves. It owns the connection until endWatch.
func (c *Conn) watchClient() {
	// max_client_conn bounds those that are admitted.
	if c.admitted {
		c.acceptor.pending.setAside(c)
	}
	_, err := c.Handshake.Reader().Peek(1)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.stop(err)
	}
}

func (c *Conn) endWatch(watched <-chan struct{}) {
	c.socket.SetReadDeadline(time.Now())
	<-watched
	var deadline time.Time
	if timeout := c.Config.ClientLoginTimeout; timeout > 0 {
		deadline = c.Since.Add(timeout)
	}
	c.socket.SetReadDeadline(deadline)
	if c.admitted {
		c.acceptor.pending.putBack(c)
	}
	// An interrupt's deadline may just have been replaced.
	if c.ctx.Err() != nil {
		c.socket.SetReadDeadline(time.Now())
	}
}
