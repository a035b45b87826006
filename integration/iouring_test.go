package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// Busy clients, some over TLS, share the threads with one that reads nothing for a while, and with some that vanish.
func TestRepliesStayWholeAndInOrderWithAndWithoutIOUring(t *testing.T) {
	each(t, map[string]string{"auto": "auto", "off": "off"}, func(t *testing.T, mode string) {
		ca := newAuthority(t)
		p := startPooler(t, config{"pooler": ca.clientTLS("allow", table{"io_uring": mode, "worker_threads": 2, "default_pool_size": 8})})
		p.awaitLog("io_uring is ")
		equal(t, "the log says off", p.hasLogged("io_uring is off"), mode == "off")
		connect := func(i int) *client {
			if i%2 == 0 {
				return p.over(ca.trusted()).connect()
			}
			return p.connect()
		}
		clients := make([]*client, 64)
		for i := range clients {
			clients[i] = connect(i)
		}
		const slowQueries = 2000
		slow, padding := p.connect(), strings.Repeat("x", 4000)
		for n := range slowQueries {
			slow.send(query(fmt.Sprintf("SELECT %d || repeat('x', %d)", n, len(padding))))
		}
		for round := range 40 {
			for i, c := range clients {
				c.send(query(fmt.Sprintf("SELECT '%d %d'", i, round)))
			}
			for i, c := range clients {
				if (i+round)%32 == 0 {
					c.vanish()
					clients[i] = connect(i)
				} else {
					equal(t, "a reply", c.succeeds().value(), fmt.Sprint(i, round))
				}
			}
		}
		for n := range slowQueries {
			equal(t, "the slow reader's reply", slow.succeeds().value(), strconv.Itoa(n)+padding)
		}
	})
}
