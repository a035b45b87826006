package integration

import (
	"syscall"
	"testing"
)

func TestAReloadAppliesAFileWholeOrNotAtAll(t *testing.T) {
	each(t, map[string]func(*pooler) replies{
		"RELOAD": func(p *pooler) replies { return p.console().query("RELOAD") },
		"SIGHUP": func(p *pooler) replies {
			must(p.t, p.cmd.Process.Signal(syscall.SIGHUP))
			return nil
		},
	}, func(t *testing.T, reload func(*pooler) replies) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1, "watch_files": "none"}})
		holder, waiter := p.connect(), p.connect()
		backend := holder.hold()
		p.enqueue(waiter, "SELECT 42", 1)
		next := config{"pooler": {"default_pool_size": 2}, "databases.added": nil, "users.app": {"pool_mode": "sideways"}}
		p.write(authFile, defaultUsers+userLine("md5_user", md5Password))

		p.configure(next)
		if answer := reload(p); answer != nil {
			contains(t, answer.failure().Message, configFile, "pool_mode")
		} else {
			p.awaitLog("sideways")
		}
		equal(t, "default_pool_size", p.showOne("CONFIG", "key", "default_pool_size")["value"], "1")
		p.in("added").beginLogin().dies("3D000", "added")
		p.as("md5_user").beginLogin().dies("28000", "md5_user")

		delete(next, "users.app")
		p.configure(next)
		equal(t, "error", reload(p).failure().Message, "")
		equal(t, "the waiter's result", waiter.succeeds().value(), "42")
		p.as("md5_user").in("added").connect().exec("SELECT 1")
		equal(t, "the holder's backend", holder.backendPID(), backend)
	})
}

func TestAReloadMovesConnectedClientsToTheNewTarget(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.connect()
	c.hold()
	p.configure(config{"databases.app": {"dbname": "postgres"}})
	p.console().exec("RELOAD")
	equal(t, "database inside the transaction", c.value("SELECT current_database()"), p.db.name)
	c.exec("COMMIT")
	equal(t, "database after it", c.value("SELECT current_database()"), "postgres")
}
