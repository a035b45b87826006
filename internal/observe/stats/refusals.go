package stats

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pooler/internal/proto"
)

// RefusalMemory is how long a refused login counts as part of the present.
const RefusalMemory = 10 * time.Second

// maxRefusals bounds the kinds of refusal that are remembered.
const maxRefusals = 100

// RefusalKind is what refusals with one cause have in common.
type RefusalKind struct {
	Code    string // Code is the SQLSTATE.
	Setting string // Setting is the limit that was reached, if the error names one.
	// Scope is the database if the limit is that database's own, and else AllOthers.
	Scope string
}

// Refusal is the latest login of its kind that was refused.
type Refusal struct {
	RefusalKind
	Message, Hint  string
	Database, User string
	At             time.Time
}

// Refusals remembers the logins lately refused for a limit, for their database or for their server. A wrong password is
// the client's own affair. Any goroutine may use it, and the zero value is empty.
type Refusals struct {
	mu     sync.Mutex
	latest map[RefusalKind]Refusal
}

// Note takes the error that a login was refused with.
func (r *Refusals) Note(err *proto.Error, database, user string, now time.Time) {
	switch err.Code {
	case proto.TooManyConnections, proto.ConfigurationLimit, proto.InvalidCatalogName, proto.ConnectionFailure:
	default:
		return
	}
	kind := RefusalKind{Code: err.Code, Scope: AllOthers}
	for _, setting := range []string{"max_client_conn", "max_db_client_connections", "max_user_client_connections"} {
		if err.Code == proto.TooManyConnections && strings.Contains(err.Message, setting) {
			kind.Setting = setting
		}
	}
	if kind.Setting == "max_db_client_connections" {
		kind.Scope = database
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil {
		r.latest = map[RefusalKind]Refusal{}
	}
	r.forgetLocked(now)
	if _, known := r.latest[kind]; known || len(r.latest) < maxRefusals {
		r.latest[kind] = Refusal{kind, err.Message, err.Hint, database, user, now}
	}
}

func (r *Refusals) forgetLocked(now time.Time) {
	maps.DeleteFunc(r.latest, func(_ RefusalKind, old Refusal) bool { return now.Sub(old.At) > RefusalMemory })
}

// Recent lists the refusals within RefusalMemory. Those at a limit come first.
func (r *Refusals) Recent(now time.Time) []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetLocked(now)
	return slices.SortedFunc(maps.Values(r.latest), func(a, b Refusal) int {
		return cmp.Or(cmp.Compare(b.Setting, a.Setting), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Scope, b.Scope))
	})
}
