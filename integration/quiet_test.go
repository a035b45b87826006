package integration

import "testing"

// The periodic timeout check moves a client that has been idle for a second to a new goroutine, to shrink its stack.
// That cannot be seen from outside, so the test waits until the same check ends a later client for being idle.
func TestAQuietClientGoesOnAsBefore(t *testing.T) {
	each(t, map[string]bool{"plain": false, "TLS": true}, func(t *testing.T, secure bool) {
		ca := newAuthority(t)
		p := startPooler(t, config{"pooler": ca.clientTLS("allow", nil), "users.other": {"client_idle_timeout": 2}})
		at := p.target
		if secure {
			at = at.over(ca.trusted())
		}
		asker, halfway, listener, leaver, killed := at.connect(), at.connect(), at.connect(), at.connect(), at.with("application_name", "killed").connect()
		asker.batch(parse("s", findFruit))
		request := query("SELECT 'whole'")
		halfway.send(request[:7])
		listener.exec("LISTEN last")
		leaver.exec("BEGIN; INSERT INTO events VALUES (1)")
		p.as("other").connect().untilClosed()

		equal(t, "a prepared statement", asker.batch(run("s", "2")).value(), "2")
		halfway.send(request[7:])
		equal(t, "a request that was half sent", halfway.succeeds().value(), "whole")
		p.db.admin.exec("NOTIFY last, 'news'")
		equal(t, "a notification", listener.until('A')[0].String(), `A "last" "news"`)
		p.console().exec("KILL_CLIENT " + p.showOne("CLIENTS", "application_name", "killed")["id"])
		killed.dies("57P01", "admin")
		leaver.vanish()
		p.db.awaitBackends("state = 'idle in transaction'", 0)
		p.awaitPools("cl_active", 3)
	})
}
