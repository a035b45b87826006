package config

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/process/filewatch"
)

// fallbackName is the entry that serves every database without one of its own.
const fallbackName = "*"

// ConsoleName is the database and user under which PgBouncer lists its console. No database may have it.
const ConsoleName = "pgbouncer"

// mostOfPool is the max_pinned_connections that follows what the pool can have.
const mostOfPool = -1

// Config is everything the pooler was told. It is immutable.
type Config struct {
	Settings
	Databases    map[string]*Database // Databases is keyed by the name that clients ask for, which may be "*".
	Users        map[string]*User
	Peers        map[int]*Peer
	Applications map[string]*Application // Applications is keyed by the pattern.
	Passwords    map[string]string       // Passwords maps a user to plain text, an md5 hash or a SCRAM secret.

	source        Source
	urlPasswords  map[string]string
	format        format
	mayBeEmpty    bool     // mayBeEmpty means that the file has no databases on purpose.
	parseWarnings []string // parseWarnings come from reading the source, so With keeps them.
	unreadable    []string // unreadable has the files that an .ini has started without.
	deferred      []string
	warnings      []string

	authFileVersion  filewatch.Versions
	ruleFileVersions filewatch.Versions        // ruleFileVersions are from when an .ini looked for its HBA and ident files.
	applicationsIn   map[string][]*Application // applicationsIn is keyed by the database that a section is for.
	databasePlaces   map[string]place
	includedDirs     []string // includedDirs has the directories in which a pattern has matched files.
	// databaseTimesOutTransactions is set if any database has an idle_transaction_timeout.
	databaseTimesOutTransactions bool
}

// Pool is what applies to one user's connections to one database. A limit or timeout of 0 means none.
type Pool struct {
	Database *Database
	User     string // User is the server user: the forced one, or else the client's.
	Mode     PoolMode

	Size, MinSize, ReserveSize           int
	MaxDBConnections, MaxUserConnections int
	MaxPinned                            int // MaxPinned is an exception: 0 allows no pin, and -1 follows what the pool can have.

	ReserveTimeout   time.Duration
	QueryWaitTimeout time.Duration // QueryWaitTimeout follows the client's user, even where the server user is forced.
	ServerLifetime   time.Duration // ServerLifetime is an exception: with 0, a backend is used once.

	TrackSessionState bool
	SessionStateCheck StateCheck
}

// Client holds the limits of one user's clients. 0 means none.
type Client struct {
	ClientIdleTimeout, IdleTransactionTimeout, QueryTimeout, TransactionTimeout time.Duration

	MaxConnections int
}

// Row is one line of SHOW CONFIG.
type Row struct {
	Key, Value, Default string
	Changeable          bool
	Optional            bool // Optional means that an empty Value or Default is NULL.
}

// IsConsole reports whether dbname reaches the console. A database called "pooler" takes that name from it,
// because PgBouncer reserves only its own.
func (c *Config) IsConsole(dbname string) bool {
	return (dbname == ConsoleName || dbname == "pooler") && c.Databases[dbname] == nil
}

// Database finds the entry for a name that a client asked for, falling back to "*".
func (c *Config) Database(name string) (*Database, bool) {
	if name == "" || name == fallbackName || c.IsConsole(name) {
		return nil, false
	}
	if db, ok := c.Databases[name]; ok {
		return db, true
	}
	fallback, ok := c.Databases[fallbackName]
	if !ok {
		return nil, false
	}
	db := *fallback
	db.Name = name
	db.DBName = cmp.Or(db.DBName, name)
	db.Auto = true
	return &db, true
}

// Pool resolves a pool's settings: the user's, then the database's, then the global ones.
func (c *Config) Pool(db *Database, clientUser string) Pool {
	name := cmp.Or(db.User, clientUser)
	user := c.user(name)
	size := *cmp.Or(user.PoolSize, db.PoolSize, &c.DefaultPoolSize)
	return Pool{
		Database:           db,
		User:               name,
		Mode:               *cmp.Or(user.PoolMode, db.PoolMode, &c.PoolMode),
		Size:               size,
		MinSize:            *cmp.Or(db.MinPoolSize, &c.MinPoolSize),
		ReserveSize:        *cmp.Or(user.ReservePoolSize, db.ReservePoolSize, &c.ReservePoolSize),
		MaxDBConnections:   cmp.Or(db.MaxDBConnections, c.MaxDBConnections),
		MaxUserConnections: cmp.Or(user.MaxUserConnections, c.MaxUserConnections),
		MaxPinned:          *cmp.Or(db.MaxPinnedConnections, &c.MaxPinnedConnections),
		ReserveTimeout:     c.ReservePoolTimeout,
		QueryWaitTimeout:   *cmp.Or(c.user(clientUser).QueryWaitTimeout, db.QueryWaitTimeout, &c.QueryWaitTimeout),
		ServerLifetime:     cmp.Or(db.ServerLifetime, c.ServerLifetime),
		TrackSessionState:  c.TrackSessionState,
		SessionStateCheck:  *cmp.Or(db.SessionStateCheck, &c.SessionStateCheck),
	}
}

// Client resolves a user's limits: the user's own, then the global ones.
func (c *Config) Client(name string) Client {
	user := c.user(name)
	return Client{
		ClientIdleTimeout:      cmp.Or(user.ClientIdleTimeout, c.ClientIdleTimeout),
		IdleTransactionTimeout: cmp.Or(user.IdleTransactionTimeout, c.IdleTransactionTimeout),
		QueryTimeout:           cmp.Or(user.QueryTimeout, c.QueryTimeout),
		TransactionTimeout:     cmp.Or(user.TransactionTimeout, c.TransactionTimeout),
		MaxConnections:         cmp.Or(user.MaxUserClientConnections, c.MaxUserClientConnections),
	}
}

// ClientIn resolves a user's limits in one database: the user's own, then the database's, then the global ones.
func (c *Config) ClientIn(db *Database, name string) Client {
	user, limits := c.user(name), c.Client(name)
	limits.IdleTransactionTimeout = cmp.Or(user.IdleTransactionTimeout, *cmp.Or(db.IdleTransactionTimeout, &c.IdleTransactionTimeout))
	limits.QueryTimeout = cmp.Or(user.QueryTimeout, *cmp.Or(db.QueryTimeout, &c.QueryTimeout))
	return limits
}

// TimesOutTransactions reports whether a global setting or a database's limits the time in a transaction.
func (c *Config) TimesOutTransactions() bool {
	return c.IdleTransactionTimeout > 0 || c.TransactionTimeout > 0 || c.databaseTimesOutTransactions
}

// MaxClients is the most clients that db may have, or 0 for no limit. The console's db is nil.
func (c *Config) MaxClients(db *Database) int {
	if db == nil {
		return c.MaxDBClientConnections
	}
	return cmp.Or(db.MaxDBClientConnections, c.MaxDBClientConnections)
}

func (c *Config) user(name string) User {
	if user, ok := c.Users[name]; ok {
		return *user
	}
	return User{}
}

// Rows lists the global settings by name.
func (c *Config) Rows() []Row {
	var rows []Row
	for _, s := range globalScope().settings {
		rows = append(rows, Row{
			Key: s.name, Value: s.shown(&c.Settings), Default: s.defaultIn(c.format), Changeable: !s.needsRestart, Optional: s.isNullable,
		})
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Key, b.Key) })
	return rows
}

// Deferred names the settings whose new values Reload left for the next start.
func (c *Config) Deferred() []string { return c.deferred }

// Warnings describes what is valid but probably not meant.
func (c *Config) Warnings() []string { return slices.Concat(c.parseWarnings, c.warnings) }
