package config

import (
	"testing"
	"time"
)

const applicationsTOML = `
[pooler]
queue_delay_target = 0.5
[databases.shop]
queue_delay_target = "50ms"
[databases.reports]
pool_size = 1
[applications."*"]
max_server_connections = 9
[applications."batch*"]
max_server_connections = 4
query_wait_timeout = 600
queue_delay_target = 0
[applications.batch-mail]
weight = 3
reserved_server_connections = 2
databases = ["shop"]
`

const applicationsINI = `
[pgbouncer]
queue_policy = fair
queue_delay_target = 0.5
[databases]
shop = queue_delay_target=0.05
reports = pool_size=1
[applications]
* = max_server_connections=9
batch-mail = weight=3 reserved_server_connections=2 databases=shop
[applications."batch*"]
max_server_connections = 4
query_wait_timeout = 600
queue_delay_target = 0
`

func TestApplicationsInheritTheirTimesAndTheMostSpecificComesFirst(t *testing.T) {
	fromINI := mustLoad(t, iniWith(t, applicationsINI))
	for _, c := range []*Config{mustLoad(t, Source{File: fileWith(t, applicationsTOML)}), fromINI, mustLoad(t, Source{File: fileWith(t, fromINI.TOML())})} {
		usual, target := new(120*time.Second), new(50*time.Millisecond)
		batch := Application{Pattern: "batch*", Weight: 1, MaxServerConnections: 4, QueryWaitTimeout: new(600 * time.Second), QueueDelayTarget: new(time.Duration)}
		sections, others := c.Queue(c.Pool(c.Databases["shop"], "web"))
		equal(t, sections, []Application{
			{Pattern: "batch-mail", Databases: []string{"shop"}, Weight: 3, ReservedServerConnections: 2, QueryWaitTimeout: usual, QueueDelayTarget: target},
			batch,
		})
		equal(t, others, Application{Weight: 1, MaxServerConnections: 9, QueryWaitTimeout: usual, QueueDelayTarget: target})
		sections, others = c.Queue(c.Pool(c.Databases["reports"], "web"))
		equal(t, sections, []Application{batch})
		equal(t, *others.QueueDelayTarget, 500*time.Millisecond)
	}
}

func TestImpossibleSharesAreRefusedWithTheCause(t *testing.T) {
	const reserving = "[applications.a]\nreserved_server_connections = 3\n[applications.b]\nreserved_server_connections = 2\n"
	for text, want := range map[string]string{
		"pool_size = 5\n" + reserving:                             `add up to 5 (3 for "a", 2 for "b"), but pool_size is 5 for database "shop"`,
		"max_db_connections = 4\n" + reserving:                    "but max_db_connections is 4",
		"[users.cron]\npool_size = 2\n" + reserving:               `pool_size is 2 for database "shop" and user "cron"`,
		"[pooler]\nserver_budget = 3\n" + reserving:               "but server_budget is 3",
		reserving + "max_server_connections = 1\n":                `application "b" has reserved_server_connections = 2, above its max_server_connections = 1`,
		reserving + "databases = [\"shp\"]\n":                     `names the database "shp"`,
		"[applications.a]\nweight = 0\n":                          "weight: \"0\" is not a whole number from 1 to 1000",
		"[applications.\"*\"]\nreserved_server_connections = 1\n": "any number of applications",
	} {
		_, err := Load(Source{File: fileWith(t, "[databases.shop]\n"+text)})
		failsWith(t, err, want)
	}
}

func TestAWeightUnderFIFOGetsAWarning(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[pgbouncer]\n[applications]\nweb = weight=2\n"))
	warnsOf(t, c, `the weight of application "web" has no effect`)
}
