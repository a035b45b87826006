package proxy

import (
	"errors"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/session"
)

// closePatience is how long a peer gets to read our last words.
const closePatience = 5 * time.Second

const reasonGoodbye = "client close request"

// client is an application's connection, from its authentication on.
type client struct {
	proxy *Proxy
	id    uint64
	user  string
	origin
	conn  *netio.Conn
	since time.Time
	key   cancelKey

	mu      sync.Mutex // guards all below
	route   *route
	session session.Session
	input   netio.Spool // what the session has not consumed
	server  *server     // nil unless linked
	queue   *group      // not nil from Wait until Grant, Refuse or Leave
	ticket  pool.Ticket
	prefer  *pool.Slot    // the backend that it had last
	riding  *server       // nil unless it is in that one's convoy
	wake    chan struct{} // closed at the next change, for the goroutines that wait for one
	hungUp  bool          // it has closed, and its last requests still run
	reason  string        // why it ended; empty until then
	clock   stopwatch

	move       *move     // not nil while it is frozen
	staysFor   *handover // that has failed to move it
	finishing  bool      // its goroutine reads no more
	lulled     bool      // it has been quiet since its goroutine was replaced
	yielding   bool      // that is under way
	lulls      uint8
	toldOfWait bool        // it has had the notice of query_wait_notify
	subscribed bool        // it has used its database's hub
	linger     *time.Timer // nil until its session first lingers
}

// becomeClient hands an authenticated connection to a client, and completes the login if that needs no backend.
func (a *arrival) becomeClient(credential auth.Credential) error {
	p := a.proxy
	c := &client{proxy: p, id: p.lastID.Add(1), user: a.startup.User, origin: a.origin, conn: netio.New(a.conn), since: a.since}
	c.ticket.Waiter = c
	t := p.newTurn()
	defer p.endTurn(&t)
	// Held from register to the greeting, or another's turn, such as a reload's, could answer ahead of AuthenticationOk.
	c.mu.Lock()
	defer c.unlock(&t)
	if err := a.conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	if err := p.register(c, a.startup, credential); err != nil {
		return err
	}
	a.handedOn = true
	keyData := proto.Append(nil, c.key.message())
	if message := a.config.LoginNotifyMessage; message != "" {
		keyData = proto.AppendNotice(keyData, message)
	}
	c.session.Start(&c.route.options, a.startupSettings(), keyData)
	c.input.Append(a.handshake.Buffered())
	c.clock.activeAt = pool.Now()
	// A new goroutine, because the login has grown this one's stack and an idle client should be small.
	go c.serve()
	c.greet(a.handshake.Unsent(), &t)
	return nil
}

// register gives the client its route and its key.
func (p *Proxy) register(c *client, startup *proto.Startup, credential auth.Credential) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.route, err = p.join(startup.Database, startup.User, credential)
	if err != nil {
		return err
	}
	c.key = p.newKey(startup.Minor)
	p.clients[c.key.index()] = c
	p.countUser(startup.User, 1)
	return nil
}

// serve is the client's goroutine.
func (c *client) serve() {
	for {
		err := c.conn.Serve(c)
		if c.yields(err) {
			go c.doze()
			return
		}
		if !c.park() {
			c.finish(err)
			return
		}
	}
}

func (c *client) greet(unsent []byte, t *turn) {
	t.plan.ToClient.Copy(unsent)
	if parameters, ok := c.route.group.greetingFor(c.session.Startup()); ok {
		c.session.Greet(parameters, t.plan)
		c.loggedIn()
	}
	c.advance(nil, t)
}

func (c *client) loggedIn() {
	c.route.group.counters.Logins.Add(1)
	if c.route.config.LogConnections {
		c.proxy.log.Info("client connected", append(c.fields(), zap.String("tls", c.tls))...)
	}
}

func (c *client) fields() []zap.Field {
	return c.origin.fields(c.id, c.route.group.database.name, c.route.user)
}

// finish cleans up after the last read.
func (c *client) finish(err error) {
	c.act(func(t *turn) {
		c.hungUp = c.session.Terminates(c.input.Bytes()) && !c.session.LoggingIn()
		if c.hungUp {
			return
		}
		if err == nil || errors.Is(err, io.EOF) {
			c.end("client unexpected eof", nil, t)
		} else {
			c.end("client connection lost: "+err.Error(), nil, t)
		}
	})
	c.mu.Lock()
	for c.reason == "" {
		c.awaitChange(nil)
	}
	route := c.route
	c.mu.Unlock()
	c.collect(pool.Now())

	p := c.proxy
	p.mu.Lock()
	delete(p.clients, c.key.index())
	p.countUser(route.user, -1)
	p.admitted--
	route.group.addClients(-1)
	p.mu.Unlock()
	c.conn.Close(closePatience)
	p.litter.Add(1)
}

// fail ends the client with an error. The caller holds c.mu.
func (c *client) fail(err *proto.Error, t *turn) { c.end(err.Message, err, t) }

// end stops the client, and tells it of err if that is not nil. The caller holds c.mu and then calls advance.
func (c *client) end(reason string, err *proto.Error, t *turn) {
	if c.reason != "" {
		return
	}
	c.reason = reason
	if reason == "" {
		c.reason = "an error with no message"
	}
	c.logEnd(err)
	if err != nil {
		c.proxy.failures.count(err)
	}
	if err != nil && !c.session.MidResponse() {
		t.plan.ToClient.Error(err)
	}
	c.conn.Send(t.plan.ToClient.Bytes())
	t.plan.ToClient.Reset()
	c.leaveQueue()
	if c.riding != nil {
		c.riding.cancelRide(c, true)
	}
	if c.subscribed {
		c.route.group.database.hub.Leave(c)
	}
	c.session.Leave(t.plan)
	c.conn.Interrupt()
}

// logEnd comes before the client is told, so that whoever sees its error finds the entry.
func (c *client) logEnd(err *proto.Error) {
	cfg, log := c.route.config, c.proxy.log
	if cfg.LogDisconnections {
		log.Info("client disconnected", append(c.fields(), ending(c.reason, c.since)...)...)
	}
	if err != nil && cfg.LogPoolerErrors {
		log.Warn("pooler error", append(c.fields(), zap.String("reason", err.Message))...)
	}
}

// awaitChange gives up c.mu until the client's state changes or other closes.
func (c *client) awaitChange(other <-chan struct{}) {
	if c.wake == nil {
		c.wake = make(chan struct{})
	}
	wake := c.wake
	c.mu.Unlock()
	select {
	case <-wake:
	case <-other:
	}
	c.mu.Lock()
}
