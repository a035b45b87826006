package catalog

import (
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// Login follows what a new connection of one role to one database would get: a refusal, or the role's defaults.
type Login struct {
	user     string
	log      *zap.Logger
	onChange func()
	// recheck is nil unless RequestRecheck waits for a client.
	recheck atomic.Pointer[func()]
	// epoch grows under mu, so whoever finds a check recent also sees its change.
	epoch atomic.Uint64

	// mu guards the rest.
	mu        sync.Mutex
	checkedAt pool.Instant
	refusal   *proto.Error
	// digest stands for the role and its defaults, as the pool's backends have them.
	digest string
	warned bool
	// deniesSignals is set if the role may not call pg_cancel_backend or pg_terminate_backend.
	deniesSignals bool
}

// NewLogin calls onChange, with no lock held, when the backends that are open are no longer like new ones.
func NewLogin(user string, log *zap.Logger, onChange func()) *Login {
	return &Login{user: user, log: log, onChange: onChange, checkedAt: never}
}

// Current returns the server's refusal of a new client, or nil, and reports whether that is recent enough to go by.
func (l *Login) Current() (refusal *proto.Error, recent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal, l.checkedAt >= pool.Now()-checkInterval
}

// Epoch counts the calls of onChange. A backend of an earlier epoch is not like a new one. The Login may be nil.
func (l *Login) Epoch() uint64 {
	if l == nil {
		return 0
	}
	return l.epoch.Load()
}

// MaySignal reports whether the role could call pg_cancel_backend and pg_terminate_backend at the latest check.
func (l *Login) MaySignal() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.deniesSignals
}

// LoginCheck is one run of Login's query.
type LoginCheck struct {
	login     *Login
	startedAt pool.Instant
	isRecheck bool
	onRefusal *func()
	// Row is for the caller to fill with the columns of the query's row, if it has one.
	Row []string
}

const loginColumns = 6

// Begin returns a check, and its SQL.
func (l *Login) Begin() (*LoginCheck, string) {
	// The two functions' arguments differ between versions, and their OIDs do not.
	const maySignal = "has_function_privilege(r.oid,2171::oid,'EXECUTE') AND has_function_privilege(r.oid,2096::oid,'EXECUTE')"
	return &LoginCheck{login: l, startedAt: pool.Now()}, localSettings + "SET LOCAL statement_timeout TO 0;" +
		"SELECT rolcanlogin,has_database_privilege(r.oid,d.oid,'CONNECT'),datallowconn,datname," +
		"concat(r.oid,rolsuper,ARRAY(SELECT xmin::text FROM pg_db_role_setting WHERE setrole IN(0,r.oid) AND setdatabase IN(0,d.oid) ORDER BY 1))," + maySignal +
		" FROM pg_roles r,pg_database d WHERE datname=current_database() AND rolname=" + settings.Literal(l.user) + "::name"
}

// Finish takes the query's error, or nil. It returns the refusal of a new client, and reports whether it has called
// onChange. If the query cannot run, every client is let in.
func (c *LoginCheck) Finish(err *proto.Error) (refusal *proto.Error, changed bool) {
	if c.isRecheck {
		c.finishRecheck(err)
		return nil, false
	}
	l := c.login
	if err == nil {
		refusal = c.refusal()
	}
	l.mu.Lock()
	if err != nil && err.Code != proto.QueryCanceled && !l.warned {
		l.warned = true
		l.log.Warn("cannot check the role, so changes to it reach only new server connections", zap.String("reason", err.Message))
	}
	if c.startedAt > l.checkedAt && (err == nil || err.Code != proto.QueryCanceled) {
		l.checkedAt, l.refusal = c.startedAt, refusal
		// While the role is refused, its clients depend on the backends that are open.
		if err == nil && refusal == nil {
			changed = l.digest != "" && l.digest != c.Row[4]
			l.digest = c.Row[4]
			l.deniesSignals = c.Row[5] != "t"
		}
	}
	if changed {
		l.epoch.Add(1)
	}
	l.mu.Unlock()
	if changed {
		l.onChange()
	}
	return refusal, changed
}

// Matches reports whether the row, which may be a standby's, has the role and its defaults as the pool's backends do.
func (c *LoginCheck) Matches() bool {
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	return len(c.Row) == loginColumns && (c.login.digest == "" || c.login.digest == c.Row[4])
}

// refusal has PostgreSQL's own words.
func (c *LoginCheck) refusal() *proto.Error {
	switch user := c.login.user; {
	case len(c.Row) < loginColumns:
		return proto.Fatalf(proto.InvalidAuthorization, `role "%s" does not exist`, user)
	case c.Row[0] != "t":
		return proto.Fatalf(proto.InvalidAuthorization, `role "%s" is not permitted to log in`, user)
	case c.Row[2] != "t":
		return proto.Fatalf(proto.NotInPrerequisiteState, `database "%s" is not currently accepting connections`, c.Row[3])
	case c.Row[1] != "t":
		err := proto.Fatalf(proto.InsufficientPrivilege, `permission denied for database "%s"`, c.Row[3])
		err.Detail = "User does not have CONNECT privilege."
		return err
	}
	return nil
}
