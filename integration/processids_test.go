package integration

import (
	"fmt"
	"testing"
)

func TestAPeersProcessIDsStayUniqueAcrossATakeover(t *testing.T) {
	t.Parallel()
	cfg := config{"pooler": {"peer_id": 1, "log_connections": false}}
	old := startPooler(t, cfg)
	seen := map[uint32]bool{}
	connect := func(p *pooler) (last *client) {
		for range 400 {
			last = p.connect()
			equal(t, "the process ID is taken", seen[last.key.ProcessID], false)
			seen[last.key.ProcessID] = true
		}
		return last
	}
	// An open transaction keeps its client, and so the old process, until the new one has given out its own IDs.
	staying := connect(old)
	staying.hold()
	next := old.takeOver(cfg)
	caller := connect(next)
	staying.exec("COMMIT")
	equal(t, "the old process's exit status", old.awaitExit(), 0)

	old.db.closeGate()
	staying.send(query(throughGate))
	old.db.awaitAtGate(1)
	equal(t, "the call", caller.value(fmt.Sprintf("SELECT pg_cancel_backend(%d)", staying.key.ProcessID)), "t")
	equal(t, "error", staying.ready(1).failure().Code, "57014")
}
