//go:build linux

package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestListenersAreToldOfTotalPacketLoss(t *testing.T) {
	t.Parallel()
	p, link := startAcrossLink(t, nil)
	old := p.connect()
	old.exec("LISTEN x")
	link.SetLoss(1)
	p.db.admin.exec("NOTIFY x, 'lost'")
	old.dies("08006", "the server has stopped answering")

	link.SetLoss(0)
	c := p.connect()
	c.exec("LISTEN x")
	p.db.admin.exec("NOTIFY x, 'heard'")
	equal(t, "payload", c.nextNotification().Payload, "heard")
}

func TestANewListenOutlivesAForgottenConnection(t *testing.T) {
	t.Parallel()
	p, link := startAcrossLink(t, table{"default_pool_size": 2, "server_idle_timeout": 0.05})
	old := p.connect()
	old.exec("LISTEN x")
	p.db.awaitBackends("NOT "+sharedListener, 0)
	link.ForgetConnections()

	fresh := []*client{p.connect(), p.connect()}
	for _, c := range fresh {
		c.send(query("LISTEN y"))
	}
	for _, c := range fresh {
		c.succeeds()
	}
	old.dies("08006", "the server has stopped answering")
	p.awaitPools("sv_active", 0)
	p.db.admin.exec("NOTIFY y, 'heard'")
	for _, c := range fresh {
		equal(t, "payload", c.nextNotification().Payload, "heard")
	}
}

func TestAShortPacketLossCostsListenersNothing(t *testing.T) {
	t.Parallel()
	p, link := startAcrossLink(t, nil)
	c := p.connect()
	c.exec("LISTEN x")
	link.SetLoss(1)
	p.db.admin.exec("NOTIFY x, 'late'")
	eventually(t, "packets are sent again", true, func() bool { return link.Dropped() >= 3 })
	link.SetLoss(0)
	equal(t, "payload", c.nextNotification().Payload, "late")
}

func TestServerDownTimeoutUnderTotalPacketLoss(t *testing.T) {
	t.Parallel()
	p, link := startAcrossLink(t, table{"server_down_timeout": 1, "server_connect_timeout": 3600, "server_idle_timeout": 0.05})
	first, second, later := p.connect(), p.connect(), p.connect()
	p.db.awaitBackends("true", 0)
	link.SetLoss(1)
	for _, c := range []*client{first, second} {
		c.send(query(countedRun))
		c.dies("08006", link.Server.Addr.String()+":"+strconv.Itoa(p.db.server.Port)+" does not answer")
	}
	link.SetLoss(0)
	eventually(t, "a login works", true, func() bool { return p.tryQuery() == "" })
	equal(t, "a client from before the loss", later.value("SELECT 42"), "42")
	p.db.assertNothingRan()
}

func TestConsoleCommandsEndUnderTotalPacketLoss(t *testing.T) {
	each(t, map[string][]string{
		"PAUSE":      {"PAUSE app"},
		"WAIT_CLOSE": {"RECONNECT app", "WAIT_CLOSE app"},
		"KILL":       {"KILL app"},
	}, func(t *testing.T, commands []string) {
		p, link := startAcrossLink(t, nil)
		c := p.connect()
		c.exec("SELECT 1")
		link.SetLoss(1)
		if commands[0] == "KILL app" {
			c.send(query("SELECT 1"))
			p.awaitPools("sv_active", 1)
		}
		for _, command := range commands {
			p.console().exec(command)
		}
		eventually(t, "server connections", 0, func() int { return len(p.show("SERVERS", "database", "app")) })
	})
}

func TestAReplicationLoginEndsUnderTotalPacketLoss(t *testing.T) {
	t.Parallel()
	p, link := startAcrossLink(t, table{"server_connect_timeout": shortTimeout.Seconds()})
	link.SetLoss(1)
	p.as("postgres").with("replication", "database").beginLogin().dies("08006", "cannot connect to the server")
}

func TestRandomPacketLossGivesNoWrongResult(t *testing.T) {
	t.Parallel()
	const clientCount, rounds = 12, 10
	p, link := startAcrossLink(t, table{"default_pool_size": 6, "server_down_timeout": 15})
	listener := p.connect()
	listener.exec("LISTEN x")
	link.SetLoss(0.03)
	var clients []*client
	for i := range clientCount {
		clients = append(clients, p.with("application_name", strconv.Itoa(i)).connect())
	}
	for round := range rounds {
		for i, c := range clients {
			c.send(query(fmt.Sprintf(`INSERT INTO events VALUES (%d)
				RETURNING n || ' ' || current_setting('application_name') || repeat('.', 5000)`, round*clientCount+i)))
		}
		p.db.admin.exec(fmt.Sprintf("NOTIFY x, '%d'", round))
		for i, c := range clients {
			equal(t, "the reply", c.succeeds().value(), fmt.Sprint(round*clientCount+i, " ", i, strings.Repeat(".", 5000)))
		}
	}
	for round := range rounds {
		equal(t, "payload", listener.nextNotification().Payload, strconv.Itoa(round))
	}
	equal(t, "rows, and distinct ones", p.db.admin.value("SELECT count(*) || ' ' || count(DISTINCT n) FROM events"),
		fmt.Sprint(clientCount*rounds, clientCount*rounds))
	equal(t, "packets were lost", link.Dropped() > 0, true)
}
