package integration

import (
	"fmt"
	"net"
	"strconv"
	"testing"
)

// twoHosts returns two ports that lead to the shared server.
func twoHosts(t *testing.T) (first, second int) {
	t.Helper()
	t.Parallel()
	second = freePort(t)
	startGateway(t, second, func(int, net.Conn) bool { return true })
	return sharedServer.Port, second
}

func hostList(balancing string, first, second int) config {
	return config{"databases.app": {
		"host": loopback + "," + loopback, "port": fmt.Sprintf("%d,%d", first, second), "load_balance_hosts": balancing,
	}}
}

// holdBackends returns n clients that each hold a backend in an open transaction.
func (p *pooler) holdBackends(n int) (clients []*client) {
	p.t.Helper()
	for range n {
		c := p.connect()
		c.hold()
		clients = append(clients, c)
	}
	return clients
}

func (p *pooler) backendsAt(port int) []row { return p.show("SERVERS", "port", strconv.Itoa(port)) }

func TestLoadBalanceHostsDecidesHowBackendsAreSpread(t *testing.T) {
	for balancing, want := range map[string]int{"round-robin": 2, "disable": 4} {
		t.Run(balancing, func(t *testing.T) {
			first, second := twoHosts(t)
			p := startPooler(t, hostList(balancing, first, second))
			p.holdBackends(4)
			equal(t, "backends of the first host", len(p.backendsAt(first)), want)
			equal(t, "load_balance_hosts", p.showOne("DATABASES", "name", "app")["load_balance_hosts"], balancing)
		})
	}
}

func TestADeadHostIsPassedOver(t *testing.T) {
	each(t, map[string]string{"round-robin": "round-robin", "disable": "disable"}, func(t *testing.T, balancing string) {
		p := startPooler(t, hostList(balancing, freePort(t), sharedServer.Port))
		p.holdBackends(3)
		equal(t, "backends of the live host", len(p.backendsAt(sharedServer.Port)), 3)
	})
}

func TestAnEditedListRetiresOnlyTheBackendsOfTheHostThatLeft(t *testing.T) {
	stays, leaves := twoHosts(t)
	p := startPooler(t, hostList("round-robin", stays, leaves))
	clients := p.holdBackends(2)
	kept := p.backendsAt(stays)[0]["remote_pid"]
	p.reload(nil)
	equal(t, "close_needed", p.backendsAt(leaves)[0]["close_needed"], "1")
	for _, c := range clients {
		c.exec("COMMIT")
	}
	p.console().exec("WAIT_CLOSE")
	equal(t, "backends of the host that left", len(p.backendsAt(leaves)), 0)
	equal(t, "the backend in use", clients[1].backendPID(), kept)
}
