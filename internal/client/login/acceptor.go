// Package login takes a connection from its listener to the end of its authentication: PROXY header, TLS, startup
// packet and password. Then it calls the handler for a cancel request, a console, a replication connection or a client.
//
// Each login has a goroutine, and a panic ends only that login. The number of logins under way is bounded.
package login

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/client/cancelkey"
	"pooler/internal/netio"

	"pooler/internal/process/descriptors"
	"pooler/internal/process/instance"
)

// Handlers run on the login's goroutine. An error is sent to the client, and the connection is then closed.
type Handlers struct {
	// AuthQuery returns what looks up a database's users on the server, or nil.
	AuthQuery func(cfg *instance.Config, database string) func(context.Context, string) (string, bool, error)
	// CheckPassword has the last word on a client that has authenticated.
	CheckPassword func(ctx context.Context, database, user string, credential auth.Credential) error
	// Suspension returns a channel for clients to wait on before they go on, or nil.
	Suspension func() <-chan struct{}
	Cancel     func(cancelkey.Key)
	// Demand says how many descriptors to keep for server connections.
	Demand func() descriptors.Demand
	// Console and Replication serve the connection until it ends.
	Console, Replication func(*Conn) error
	// Client keeps the connection unless it returns an error, and with it the connection's place in Admitted. serve is then called.
	Client func(*Conn) (serve func(), err error)
}

// Acceptor serves the listening sockets.
type Acceptor struct {
	pooler    *instance.Instance
	listeners []net.Listener
	admitted  *Admitted
	handlers  Handlers
	accepting sync.WaitGroup
	pending   pendingLogins
	running   atomic.Int64
	workers   workers

	descriptors *descriptors.Budget
	// admitting lets one connection at a time be admitted, and unadmitted counts those that have not been.
	admitting  sync.Mutex
	unadmitted atomic.Int64
}

// NewAcceptor returns an Acceptor that needs Start. It stops when the listeners are closed.
func NewAcceptor(pooler *instance.Instance, listeners []net.Listener, admitted *Admitted, handlers Handlers) *Acceptor {
	a := &Acceptor{pooler: pooler, admitted: admitted, handlers: handlers, workers: workers{make(chan *Conn)}}
	a.descriptors = descriptors.NewBudget(descriptors.Limit, handlers.Demand)
	for _, listener := range listeners {
		a.listeners = append(a.listeners, netio.RawListener(listener))
	}
	return a
}

// Start begins to accept, or undoes Pause.
func (a *Acceptor) Start() {
	for _, listener := range a.listeners {
		setDeadline(listener, time.Time{})
		a.accepting.Go(func() { a.accept(listener) })
	}
}

// Pause leaves new connections to another process that has the same listeners.
func (a *Acceptor) Pause() {
	for _, listener := range a.listeners {
		setDeadline(listener, time.Now())
	}
	a.accepting.Wait()
}

func setDeadline(listener net.Listener, at time.Time) {
	_ = listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(at) // It fails only when closed already.
}

// Listeners returns the listening sockets. The caller must not change the list.
func (a *Acceptor) Listeners() []net.Listener { return a.listeners }

// Pending counts the connections that have not finished logging in.
func (a *Acceptor) Pending() int { return a.pending.len() }

// Running counts the logins' goroutines, with those that have gone on to serve a console or replication.
func (a *Acceptor) Running() int { return int(a.running.Load()) }

func (a *Acceptor) accept(listener net.Listener) {
	// A failure is usually a lack of descriptors, which passes when other connections close.
	const retryPause = 100 * time.Millisecond
	failing := false
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			a.startLogin(socket)
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
			return
		default:
			if !failing {
				a.pooler.Log.Error("cannot accept connections", zap.Error(err))
			}
			time.Sleep(retryPause)
		}
		failing = err != nil
	}
}

func (a *Acceptor) startLogin(socket net.Conn) {
	c := &Conn{acceptor: a, socket: socket, Net: socket, Config: a.pooler.Config()}
	c.Origin = Origin{Remote: socket.RemoteAddr(), Local: socket.LocalAddr()}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	a.pending.add(c, c.pendingLimit())
	a.unadmitted.Add(1)
	a.running.Add(1)
	a.workers.start(c)
}
