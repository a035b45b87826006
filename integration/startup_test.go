package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestAURLIsAllTheConfigurationNeeded(t *testing.T) {
	each(t, map[string]bool{"--url": true, "POOLER_URL": false}, func(t *testing.T, flag bool) {
		p := newPooler(newDatabase(t, sharedServer))
		p.env = []string{fmt.Sprint("POOLER_LISTEN_PORT=", p.port), "POOLER_UNIX_SOCKET_DIR=" + p.dir}
		url := p.db.direct().as("scram_user").url(scramPassword)
		if flag {
			p.run("--url", url)
		} else {
			p.env = append(p.env, "POOLER_URL="+url)
			p.run()
		}
		g := p.as("scram_user").in(p.db.name)
		equal(t, "the URL's password", login(g, scramPassword), "scram_user")
		equal(t, "another password", login(g, "guess"), "28P01")
		equal(t, "another user", login(g.as("app"), scramPassword), "28P01")
		equal(t, "the password is logged", strings.Contains(p.log(), scramPassword), false)
	})
}

func TestAVariableOverridesTheFileAlsoAfterAReload(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.env = []string{"POOLER_DEFAULT_POOL_SIZE=7"}
	p.start(config{"pooler": {"default_pool_size": 3}})
	for range 2 {
		equal(t, "pool_size", p.showOne("DATABASES", "name", "app")["pool_size"], "7")
		p.console().exec("RELOAD")
	}
}

func TestAWrongFileStopsTheStartWithNameLineAndCause(t *testing.T) {
	type mistake struct{ line, mention string }
	each(t, map[string]mistake{
		"unknown key": {"default_pol_size = 5", "default_pool_size"},
		"wrong value": {`pool_mode = "sideways"`, "transaction"},
		"wrong type":  {`max_client_conn = "many"`, "max_client_conn"},
		"bad syntax":  {`pool_mode = "session`, configFile},
	}, func(t *testing.T, m mistake) {
		p := newPooler(newDatabase(t, sharedServer))
		p.write(configFile, fmt.Sprintf("[pooler]\nlisten_port = %d\n%s\n", p.port, m.line))
		p.launch(configFile)
		equal(t, "exit status", p.awaitExit(), 1)
		contains(t, p.log(), configFile+":3", m.mention)
	})
}

func TestATakenPortStopsTheStart(t *testing.T) {
	t.Parallel()
	first := startPooler(t, nil)
	second := newPooler(first.db)
	second.port = first.port
	second.configure(nil)
	second.launch(configFile)
	equal(t, "exit status", second.awaitExit(), 1)
	contains(t, second.log(), first.address(), "in use")
	first.connect().exec("SELECT 1")
}
