package integration

import (
	"slices"
	"testing"
)

// farPeer is a peer id large enough to need both of the bytes that a cancel key has for it.
const farPeer = 300

func TestAPeerForwardsACancelToTheOwnerOfItsKey(t *testing.T) {
	each(t, map[string]uint32{"protocol 3.0": 0, "protocol 3.2": 2}, func(t *testing.T, minor uint32) {
		db := newDatabase(t, sharedServer)
		near, far := newPooler(db), newPooler(db)
		for id, p := range map[int]*pooler{1: near, farPeer: far} {
			p.start(config{
				"pooler":    {"peer_id": id, "unix_socket_dir": p.dir},
				"peers.1":   {"host": near.dir, "port": near.port},
				"peers.300": {"host": loopback, "port": far.port},
			})
		}
		db.closeGate()
		bystander := far.connect()
		bystander.send(query(throughGate))
		for _, way := range [][2]*pooler{{near, far}, {far, near}, {far, far}} {
			c := way[0].speaking(minor).connect()
			c.send(query(throughGate))
			db.awaitAtGate(2)
			way[1].cancel(c.key)
			equal(t, "error", c.ready(1).failure().Code, "57014")
		}
		wrong := bystander.key
		wrong.SecretKey = slices.Clone(wrong.SecretKey)
		wrong.SecretKey[0]++
		near.cancel(wrong)
		db.openGate()
		bystander.succeeds()
	})
}

func TestACancelThatCannotReachItsPeerIsLoggedAndDropped(t *testing.T) {
	t.Parallel()
	owner := startPooler(t, config{"pooler": {"peer_id": farPeer}})
	key := owner.connect().key
	p := newPooler(owner.db).start(nil)
	for cause, peers := range map[string]config{
		"peer 300 is not configured": {},
		"connection refused":         {"peers.300": {"host": loopback, "port": freePort(t)}},
		"forwarded too often":        {"peers.300": {"host": loopback, "port": p.port}},
	} {
		peers["pooler"] = table{"peer_id": 1}
		p.reload(peers)
		p.cancel(key)
		p.awaitLog(cause)
	}
}
