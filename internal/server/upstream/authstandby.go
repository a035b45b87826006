package upstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// While auth_query's own server is down, a standby may answer it. One that lags could still have a password that has been
// changed. So it must have replayed all that it has received, and all that any earlier answer rested on.

const (
	// standbyRetryInterval is how long a standby is left alone after a dial has failed.
	standbyRetryInterval = time.Second
	// standbyDialTimeout is short, because the login has other places to ask.
	standbyDialTimeout = 3 * time.Second
	// maxRememberedAnswers bounds a lookupHistory. Forgetting an answer costs one more query.
	maxRememberedAnswers = 10_000

	positionQuery = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;SET LOCAL search_path TO pg_catalog,pg_temp;" +
		"SELECT system_identifier,pg_is_in_recovery()," +
		"CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END-'0/0'," +
		"coalesce(pg_last_wal_receive_lsn(),'0/0')-'0/0' FROM pg_control_system()"
)

var (
	errNoPosition  = proto.Errorf(proto.FeatureNotSupported, "the server does not tell its position in the WAL")
	errBehind      = proto.Errorf(proto.NotInPrerequisiteState, "the standby may not have replayed the latest passwords")
	errUnconfirmed = proto.Errorf(proto.NotInPrerequisiteState, "the standby's answer is not one that its primary has given")
	errNoStandby   = errors.New("the server is not known to be a standby of the one that runs auth_query")
)

// position is how far a server has got in which system's WAL.
type position struct {
	system            string
	standby           bool
	applied, received uint64
}

func askPosition(ctx context.Context, conn *backend.Conn) (position, error) {
	rows, err := conn.Query(ctx, positionQuery)
	if err != nil {
		return position{}, err
	}
	if len(rows) != 1 || len(rows[0]) != 4 || slices.Contains(rows[0], nil) {
		return position{}, errNoPosition
	}
	row := rows[0]
	applied, appliedErr := strconv.ParseUint(*row[2], 10, 64)
	received, receivedErr := strconv.ParseUint(*row[3], 10, 64)
	if appliedErr != nil || receivedErr != nil {
		return position{}, errNoPosition
	}
	return position{system: *row[0], standby: *row[1] == "t", applied: applied, received: received}, nil
}

type digest = [sha256.Size]byte

// lookupHistory is what the answers of one list of hosts require of a standby. It outlasts the pools.
type lookupHistory struct {
	mu sync.Mutex
	// system is empty until a server has told it. All answers so far rest on its WAL up to applied.
	system  string
	applied uint64
	// answers has the digest of the latest answer for the digest of each question.
	answers map[digest]digest
}

func (s *Servers) lookupHistoryOf(entry *config.Database) *lookupHistory {
	history, _ := s.lookupHistories.LoadOrStore(fmt.Sprint(entry.Hosts), new(lookupHistory))
	return history.(*lookupHistory)
}

func (h *lookupHistory) has(question, answer digest) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.answers[question] == answer
}

func (h *lookupHistory) add(question, answer digest, at position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if at.system != h.system {
		h.system, h.applied, h.answers = at.system, 0, nil
	}
	if h.answers == nil || len(h.answers) >= maxRememberedAnswers {
		h.answers = map[digest]digest{}
	}
	h.answers[question], h.applied = answer, max(h.applied, at.applied)
}

func (h *lookupHistory) required() (system string, applied uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.system, h.applied
}

// askAndRemember runs the query. Only an answer that is new costs a second round trip, for the server's position.
func (a *AuthPool) askAndRemember(ctx context.Context, c *Conn, sql, user string) ([][]*string, error) {
	rows, err := c.conn.QueryReadCommitted(ctx, sql, user)
	if err != nil || c.hidesPosition {
		return rows, err
	}
	history := a.history.Load()
	question, answer := a.question(sql, user), digestOf(rows)
	if c.used && history.has(question, answer) {
		return rows, nil
	}
	at, err := askPosition(ctx, c.conn)
	switch {
	case err == nil:
		history.add(question, answer, at)
	case c.conn.Closed():
		return nil, err
	default:
		c.hidesPosition = true // Its standbys hide theirs too, and so are never used.
	}
	return rows, nil
}

func (a *AuthPool) question(sql, user string) digest {
	return sha256.Sum256([]byte(a.key.Database + "\x00" + user + "\x00" + sql))
}

func digestOf(rows [][]*string) digest {
	var text []byte
	for _, value := range slices.Concat(rows...) {
		if value != nil {
			text = append(text, *value...)
		}
		text = append(text, 0)
	}
	return sha256.Sum256(text)
}

// Standbys lists the hosts of an entry that may be standbys, those that are known to be first.
func (s *Servers) Standbys(entry *config.Database) []topology.Endpoint {
	hosts := s.Hosts(entry)
	if hosts == nil {
		return nil
	}
	var known, others []topology.Endpoint
	for _, host := range hosts.Cluster.Hosts() {
		if host.Role == stats.RoleStandby {
			known = append(known, host.Endpoint)
		} else {
			others = append(others, host.Endpoint)
		}
	}
	return append(known, others...)
}

// standbyEntry connects as hostsEntry does, but logs in as entry does. The standby has a budget of its own.
func standbyEntry(entry, hostsEntry *config.Database, at topology.Endpoint) *config.Database {
	mixed := *hostsEntry
	mixed.Hosts = []config.Host{{Name: "standby " + at.String()}}
	mixed.DBName, mixed.User, mixed.Password, mixed.Secret = entry.DBName, entry.User, entry.Password, entry.Secret
	mixed.Options, mixed.ClientEncoding, mixed.DateStyle, mixed.TimeZone = entry.Options, entry.ClientEncoding, entry.DateStyle, entry.TimeZone
	return &mixed
}

func (a *AuthPool) dialStandby(ctx context.Context, why Purpose) (pool.Conn, error) {
	ctx, stop := context.WithTimeout(ctx, standbyDialTimeout)
	defer stop()
	// Another entry's host may be any server at all, and only a login can tell. So it is never sent the password itself, and
	// is left alone while there is nothing to compare it with.
	isForeign := a.key.HostsOf != a.key.Database
	if system, _ := a.history.Load().required(); system == "" && isForeign {
		return nil, errNoStandby
	}
	why.noCleartext = isForeign
	// A member of a fleet takes no lease at hosts that nobody uses.
	cluster := a.dialer.hosts()
	cluster.AddUsers(1)
	defer cluster.AddUsers(-1)
	conn, err := a.dialer.dialAt(ctx, a.key.Standby, why)
	if err != nil {
		return nil, err
	}
	if err := a.checkStandby(ctx, conn); err != nil && !errors.Is(err, errBehind) {
		conn.Close(time.Second)
		return nil, err
	}
	return &Conn{conn: conn, endpoint: a.key.Standby}, nil
}

func (a *AuthPool) checkStandby(ctx context.Context, conn *backend.Conn) error {
	at, err := askPosition(ctx, conn)
	system, applied := a.history.Load().required()
	switch {
	case err != nil:
		return err
	case !at.standby, system != "" && system != at.system:
		return errNoStandby
	case at.applied < max(applied, at.received):
		return errBehind
	}
	return nil
}

func (a *AuthPool) askStandby(ctx context.Context, c *Conn, sql, user string) ([][]*string, error) {
	if err := a.checkStandby(ctx, c.conn); err != nil {
		return nil, err
	}
	rows, err := c.conn.QueryReadCommitted(ctx, sql, user)
	// Another entry's host may follow a restored copy, which has the same system identifier. So it can only confirm an answer.
	if err == nil && a.key.HostsOf != a.key.Database && !a.history.Load().has(a.question(sql, user), digestOf(rows)) {
		return nil, errUnconfirmed
	}
	return rows, err
}
