//go:build linux

package integration

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

// runTakeovers is a phase that begins with two takeovers, and has more among its faults.
func (s *soak) runTakeovers(dropsNobody bool, until time.Duration) {
	takeover := fault{name: "takeovers", inject: func(*workload) { s.replaceProcess() }}
	mix := append(s.faults(), takeover, takeover)
	if dropsNobody {
		mix = harmless(mix)
	}
	s.addResident()
	s.runFaults(mix, until, takeover, takeover)
	s.checkResidents()
	s.awaitUnneededProcesses()
}

// replaceProcess does not wait for the old process, which relays for its TLS clients until they leave.
func (s *soak) replaceProcess() {
	s.countFeatures()
	s.p.console().vanish()
	s.replaced = append(s.replaced, s.p)
	s.p = s.p.takeOver(s.config(nil))
	http.DefaultClient.CloseIdleConnections() // They lead to the old process.
	s.used["takeovers"]++
}

func residentBranch(accepted *pooler) string {
	return strconv.Itoa(accepted.cmd.Process.Pid % branchCount)
}

func (s *soak) addResident() {
	c := s.p.over(s.ca.trusted()).with("application_name", "resident").connect()
	c.exec("SELECT set_branch('" + residentBranch(s.p) + "')")
	s.residents[s.p] = c
	s.idleClients++
}

// checkResidents wants each to have its connection and its state, and to show in the newest process.
func (s *soak) checkResidents() {
	for accepted, c := range s.residents {
		equal(s.t, "a TLS client's settings after takeovers", c.value("SELECT identity()"), "resident/"+residentBranch(accepted))
	}
	shown := slices.DeleteFunc(s.p.show("CLIENTS", "application_name", "resident"), isPlain)
	equal(s.t, "TLS clients of old processes in SHOW CLIENTS", len(shown), len(s.residents))
}

func (s *soak) dismissResidents() {
	for _, c := range s.residents {
		c.vanish()
	}
	clear(s.residents)
	s.idleClients = 0
	s.awaitUnneededProcesses()
}

// awaitUnneededProcesses runs while there are no workers. A process in which the race detector has found a race exits with 66.
func (s *soak) awaitUnneededProcesses() {
	s.replaced = slices.DeleteFunc(s.replaced, func(old *pooler) bool {
		if s.residents[old] != nil {
			return false
		}
		equal(s.t, "the exit status of the old process "+old.pid(), old.awaitExit(), 0)
		// Once it has been checked, the log would only bury that of a later failure.
		old.stop()
		old.write(logFile, "")
		return true
	})
}
