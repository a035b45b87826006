// Package descriptors divides the process's limit on open files, so that new clients never take the descriptors that
// established ones need for their backends. Any goroutine may use it.
package descriptors

import (
	"cmp"
	"fmt"
	"math"
	"syscall"

	"pooler/internal/config"
)

// Limit returns how many files the process may have open. Go has already raised it to the hard limit.
func Limit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// ownUse is kept for listeners, logs, the files of a reload, DNS, HTTP, and cancel requests on their way to servers.
func ownUse(limit int) int { return 20 + min(limit/64, 256) }

// leastLogins is kept for logins even when no client fits, so that they can be told why, and so that cancel requests and
// consoles get through.
func leastLogins(limit int) int { return 4 + min(limit/64, 256) }

// Warnings says if the limit is too low for max_client_conn and the pools that the configuration foresees.
func Warnings(cfg *config.Config, limit int) []string {
	needed := cfg.MaxClientConn + expectedServers(cfg)
	switch free := limit - ownUse(limit) - leastLogins(limit) - needed; {
	case free >= 0 && free < cfg.MaxClientConn && cfg.ClientTLS.Mode != config.SSLDisable:
		return []string{fmt.Sprintf("the limit on open files is %d, but in an upgrade each TLS client needs a second file descriptor, "+
			"so with max_client_conn = %d some may be closed: raise ulimit -Hn or LimitNOFILE", limit, cfg.MaxClientConn)}
	case free >= 0:
		return nil
	}
	needed += ownUse(2*needed) + leastLogins(2*needed)
	return []string{fmt.Sprintf("the limit on open files is %d, but max_client_conn = %d and the pools need about %d file descriptors, "+
		"so clients will be refused sooner: raise ulimit -Hn or LimitNOFILE, or lower max_client_conn", limit, cfg.MaxClientConn, needed)}
}

// expectedServers supposes that every known user has a full pool in every database. A client uses one backend at most.
func expectedServers(cfg *config.Config) int {
	total := 0
	for _, db := range cfg.Databases {
		pool := cfg.Pool(db, "")
		servers := cmp.Or(pool.Size, cfg.MaxClientConn) + pool.ReserveSize
		if db.User == "" {
			servers *= max(len(cfg.Passwords), 1)
		}
		total += min(servers, cmp.Or(pool.MaxDBConnections, servers), cfg.MaxClientConn)
	}
	return min(total, cfg.MaxClientConn)
}
