package descriptors

import (
	"strings"
	"testing"
	"time"

	"pooler/internal/config"
)

// fill admits clients until one is refused. servers says how many backends so many clients can need.
func fill(limit int, servers func(clients int) int) (clients, measurements int) {
	budget := NewBudget(func() int { return limit }, func() Demand {
		measurements++
		return Demand{Clients: clients, Servers: servers(clients)}
	})
	now := time.Now()
	for budget.Admit(Sockets{Clients: clients, Others: 1}, now) == nil {
		clients++
	}
	return clients, measurements
}

func TestClientsGetWhatTheirBackendsLeave(t *testing.T) {
	const limit = 4096
	room := limit - ownUse(limit) - leastLogins(limit)
	for name, servers := range map[string]func(int) int{
		"one pool":       func(clients int) int { return min(clients, 20) },
		"a backend each": func(clients int) int { return clients },
		"idle backends":  func(int) int { return 3000 },
	} {
		clients, measurements := fill(limit, servers)
		if unused := room - clients - servers(clients); unused < 0 || unused > newClientServers {
			t.Errorf("%s: %d clients leave %d descriptors unused", name, clients, unused)
		}
		if measurements > 30 {
			t.Errorf("%s: the pools were walked %d times", name, measurements)
		}
	}
}

func TestAFullBudgetStillHasRoomForLoginsAndFollowsTheLimit(t *testing.T) {
	limit, now := 100, time.Now()
	full := Sockets{Clients: 69, Others: 1}
	budget := NewBudget(func() int { return limit }, func() Demand { return Demand{Clients: 69, Servers: 5} })
	if refusal := budget.Admit(full, now); refusal == nil || refusal.Code != "53300" {
		t.Errorf("got %v", refusal)
	}
	if room := budget.LoginRoom(full, now); room < 1 || room > limit-ownUse(limit)-74 {
		t.Errorf("room for %d logins", room)
	}
	limit = 200
	if refusal := budget.Admit(full, now); refusal != nil {
		t.Errorf("under a higher limit: %v", refusal)
	}
}

func TestALimitTooLowForTheConfigurationIsWarnedOf(t *testing.T) {
	cfg, err := config.Load(config.Source{URL: "postgres://app@db/app", Environ: []string{"POOLER_MAX_CLIENT_CONN=1000"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := Warnings(cfg, 1024); len(got) != 1 || !strings.Contains(got[0], "open files is 1024") {
		t.Errorf("at 1024: %q", got)
	}
	if got := Warnings(cfg, 1200); got != nil {
		t.Errorf("at 1200: %q", got)
	}
}
