package connstate

import (
	"strings"
	"unicode/utf8"

	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/sql/charset"
	"pooler/internal/sql/settings"
)

const nul = "\x00"

// Options is a pool's configuration. It is immutable.
type Options struct {
	// Track carries all state. Without it, only startup parameters and reported settings are carried.
	Track bool
	// CheckAlways makes every transaction suspect.
	CheckAlways bool
	// Catalog says what the database's own code does. It is nil unless clients share backends, with Track.
	Catalog *catalog.Watch
	// NotificationQueue is in bytes.
	NotificationQueue int
}

// Client is the connection state that one client should see.
type Client struct {
	options *Options
	tracks  bool
	// startup has the startup parameters, under lower-case names.
	startup settings.Values
	// baseline has what connect_query sets on the client's backends.
	baseline settings.Values
	// defaults is startup over baseline: what RESET returns to.
	defaults settings.Values
	// settings has all that a backend needs for this client, defaults included.
	settings settings.Values
	// told has the parameters that the client has been sent.
	told settings.Values
	// toldBy is the initial parameters of a backend that reports just those under the client's settings, or is empty.
	toldBy settings.Values
	// listener is nil unless the client listens.
	listener *listener
}

// Start takes the client's startup parameters.
func (c *Client) Start(startup []proto.Setting) {
	values := make(map[string]string, len(startup))
	for _, setting := range startup {
		values[strings.ToLower(setting.Name)] = setting.Value
	}
	c.startup = settings.Of(values)
	c.defaults, c.settings = c.startup, c.startup
}

// Configure changes the options. A client that has a backend to itself needs no tracking, unless it already listens.
func (c *Client) Configure(options *Options, sharesBackends bool) {
	c.options = options
	c.tracks = options.Track && sharesBackends || c.Listens()
}

// Tracks reports whether all of the client's state is carried.
func (c *Client) Tracks() bool { return c.tracks }

// Startup returns the startup parameters, under lower-case names.
func (c *Client) Startup() settings.Values { return c.startup }

// Settings returns what a backend needs for this client.
func (c *Client) Settings() settings.Values { return c.settings }

// Told returns the parameters that the client has been sent.
func (c *Client) Told() settings.Values { return c.told }

// HasOtherRole reports whether the client may be acting as another role than the one that it logged in as.
func (c *Client) HasOtherRole() bool {
	_, hasRole := c.settings.Lookup(role)
	return hasRole || c.settings.Get(sessionAuthorization) != ""
}

// Announce sends the parameters that differ from what the client was last told, and reports whether there were any.
func (c *Client) Announce(reported settings.Values, toClient *proto.Output) bool {
	if reported == c.told {
		return false
	}
	for name, value := range reported.Changes(c.told) {
		toClient.Message(proto.ParameterStatus, name, nul, value, nul)
	}
	c.told = reported
	return true
}

func (c *Client) toServerEncoding(text string) (string, bool) {
	server := c.told.Get("server_encoding")
	converted, err := charset.Convert([]byte(text), c.told.Get("client_encoding"), server)
	return string(converted), err == nil && (server != "UTF8" || utf8.Valid(converted))
}

func (c *Client) toClientEncoding(text string) (string, error) {
	converted, err := charset.Convert([]byte(text), c.told.Get("server_encoding"), c.told.Get("client_encoding"))
	return string(converted), err
}

// Snapshot is a Client without its options, for another process.
type Snapshot struct {
	Startup, Baseline, Settings, Told map[string]string
	Channels                          []string
}

// Snapshot describes the client, except for notifications that wait for it.
func (c *Client) Snapshot() Snapshot {
	return Snapshot{c.startup.Map(), c.baseline.Map(), c.settings.Map(), c.told.Map(), c.Channels()}
}

// Restore is Start for a client that has logged in to another process.
func (c *Client) Restore(from Snapshot) {
	*c = Client{
		startup: settings.Of(from.Startup), baseline: settings.Of(from.Baseline),
		settings: settings.Of(from.Settings), told: settings.Of(from.Told),
	}
	c.defaults = c.startup.Over(c.baseline)
	if len(from.Channels) > 0 {
		c.listener = &listener{channels: from.Channels}
	}
}
