package config

import (
	"errors"
	"strconv"
	"strings"
)

// ServerBudget is a fixed number of connections for each server, or one of the constants.
type ServerBudget int

// These budgets are not a number of connections.
const (
	BudgetOff  ServerBudget = 0
	BudgetAuto ServerBudget = -1
)

func (b ServerBudget) String() string {
	switch b {
	case BudgetOff:
		return "off"
	case BudgetAuto:
		return "auto"
	}
	return strconv.Itoa(int(b))
}

func serverBudget() kind[ServerBudget] {
	return scalar("auto, off or integer", "auto, off or a number of connections from 1 up", func(text string) (ServerBudget, bool) {
		for _, word := range []ServerBudget{BudgetAuto, BudgetOff} {
			if strings.EqualFold(text, word.String()) {
				return word, true
			}
		}
		n, err := count().parse(text)
		return ServerBudget(n), err == nil && n > 0
	}, ServerBudget.String)
}

func budgetSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("server_budget", serverBudget(), "auto", func(s *Settings) *ServerBudget { return &s.ServerBudget },
			"Most connections to each server, over all pools and the whole `fleet`. `auto` is what the server has left. See [Budget](../guides/sizing.md#budget)."),
		declare("server_budget_headroom", count(), "2", func(s *Settings) *int { return &s.ServerBudgetHeadroom },
			"Connections that an `auto` budget leaves free on each server."),
		declare("fleet", anyText(), "", func(s *Settings) *string { return &s.Fleet },
			"Poolers with the same name share each server's budget, and pass cancel requests to each other. Empty is none. See [Fleet](../guides/sizing.md#fleet).").restart(),
	}
}

func (c *Config) validateBudget() error {
	if c.Fleet != "" && c.ServerBudget == BudgetOff {
		return errors.New("a fleet shares a budget, but server_budget is off: set it to auto or a number, or remove fleet")
	}
	return nil
}
