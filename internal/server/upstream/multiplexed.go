package upstream

import (
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"pooler/internal/server/backend"
)

// multiplexing is what is known of whether a dialer's server is itself a transaction pooler.
type multiplexing struct {
	// turn is full during a test, so that dials at the same time make only one. It guards the rest. It is no mutex, because
	// a dial must be able to stop waiting for a test that has met a silent connection.
	turn     chan struct{}
	testedAt time.Time
	found    bool
}

// IsMultiplexed reports whether the server behind a new connection hands session state from one client to another.
func (d *Dialer) IsMultiplexed(ctx context.Context, conn *backend.Conn) (bool, error) {
	const validFor = time.Minute
	m := &d.multiplexing
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if time.Since(m.testedAt) < validFor {
		return m.found, nil
	}
	found, err := d.testMultiplexing(ctx, conn)
	if conn.Closed() {
		return false, err
	}
	if found && !m.found {
		d.pooler.Log.Warn("the server is itself a transaction pooler, so clients with settings of their own are refused", d.Fields()...)
	}
	m.testedAt, m.found = time.Now(), found
	return found, nil
}

// testMultiplexing sets a marker on conn. Such a pooler loses that, or shows it to a second connection.
func (d *Dialer) testMultiplexing(ctx context.Context, conn *backend.Conn) (bool, error) {
	// Only a proxy gives out another process ID than the server's. It may still be one that keeps sessions apart.
	if pid, err := value(ctx, conn, "SELECT pg_catalog.pg_backend_pid()"); err != nil || pid == strconv.Itoa(int(conn.PID)) {
		return false, err
	}
	// A session pooler that is full would keep the second connection waiting.
	limited, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	second, _, err := d.Dial(limited, Purpose{Settings: Named("pooler check")})
	if err == nil {
		defer second.Close(time.Second)
	}
	const rounds, read = 3, "SELECT pg_catalog.current_setting('pooler.marker',true)"
	found := false
	for i := 0; i < rounds && !found; i++ {
		marker := rand.Text()
		if _, err := value(ctx, conn, "SET pooler.marker TO '"+marker+"'"); err != nil {
			return false, err
		}
		if second != nil {
			seen, _ := value(limited, second, read) // A failure shows no marker.
			found = seen == marker
		}
		kept, err := value(ctx, conn, read)
		if err != nil {
			return false, err
		}
		found = found || kept != marker
	}
	_, err = value(ctx, conn, "RESET pooler.marker")
	return found, err
}

// value returns the first column of a query's first row, or "".
func value(ctx context.Context, conn *backend.Conn, sql string) (string, error) {
	// Under a serializable default, a standby would refuse a SELECT, and a primary might delay it.
	rows, err := conn.Query(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"+sql)
	if len(rows) == 0 || len(rows[0]) == 0 || rows[0][0] == nil {
		return "", err
	}
	return *rows[0][0], nil
}
