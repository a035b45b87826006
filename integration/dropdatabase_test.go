package integration

import "testing"

func TestADatabaseWithoutClientsCanBeCopiedRenamedAndDropped(t *testing.T) {
	each(t, map[string]table{
		"transaction mode": {},
		"session mode":     {"pool_mode": "session"},
		"min_pool_size":    {"min_pool_size": 2},
		"a fleet":          {"fleet": "drops"},
	}, func(t *testing.T, settings table) {
		db := newDatabase(t, sharedServer)
		name := db.name + "_a"
		must(t, sharedServer.Exec("postgres", "CREATE DATABASE "+name+" TEMPLATE template0"))
		p := newPooler(db).start(config{"pooler": settings, "databases.aaa": {"dbname": name, "user": "app"}})
		owner := p.as("postgres").connect()
		for _, sql := range []string{
			"CREATE DATABASE " + name + "2 TEMPLATE " + name,
			"BEGIN; ALTER DATABASE " + name + " RENAME TO " + name + "3; ROLLBACK",
			"DROP DATABASE IF EXISTS " + name,
		} {
			c := p.in("aaa").connect()
			c.exec("SELECT 1")
			c.send(terminate())
			owner.exec(sql)
		}
		equal(t, "by the extended protocol", owner.batch(oneShot("DROP DATABASE "+name+"2")).failure().Message, "")
	})
}

func TestADatabaseWithAClientIsInUseAsItWouldBeWithNoPooler(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer)
	name := db.name + "_a"
	must(t, sharedServer.Exec("postgres", "CREATE DATABASE "+name+" TEMPLATE template0"))
	p := newPooler(db).start(config{"databases.aaa": {"dbname": name}})
	p.in("aaa").connect().exec("SELECT 1")
	equal(t, "the error", p.as("postgres").connect().query("DROP DATABASE "+name).failure().Code, "55006")
}
