package admin

import (
	"fmt"
	"strings"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/process/logging"
	"pooler/internal/proto"
)

// maxNamedBlockers bounds the clients that one message names.
const maxNamedBlockers = 10

// describeBlockers names the oldest in the summary, since many drivers show only that. The detail has a line for each other.
func describeBlockers(blockers stats.Blockers) (summary, detail string) {
	var lines []string
	for _, blocker := range blockers.Clients[:min(len(blockers.Clients), maxNamedBlockers)] {
		lines = append(lines, describeBlocker(blocker))
	}
	if unnamed := len(blockers.Clients) - len(lines); unnamed > 0 {
		lines = append(lines, fmt.Sprintf("%d more, which SHOW ACTIVITY lists", unnamed))
	}
	switch {
	case len(lines) == 0 && blockers.InOldProcess:
		return "the server connections of a process that this one has taken over from", ""
	case len(lines) == 0:
		return "server connections that no client holds, and that have not closed yet", ""
	case len(lines) == 1:
		return lines[0], ""
	}
	return lines[0] + ", and others", strings.Join(lines[1:], "\n")
}

// describeBlocker quotes the names that a client has chosen, so that none can pass for another line.
func describeBlocker(blocker stats.Blocker) string {
	c := blocker.Client
	return fmt.Sprintf("client %d (database %q, user %q, application %q, address %s): %s for %v",
		ShownID(c.ID), c.Database, c.User, proto.CutName(c.ApplicationName), logging.Address(c.Remote),
		blocker.Reason, blocker.Age.Round(100*time.Millisecond))
}
