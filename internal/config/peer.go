package config

import (
	"cmp"
	"fmt"
)

// maxPeerID is the most that fits in the part of a cancel key that names a peer.
const maxPeerID = 1<<14 - 1

// Peer is another pooler process, which gets the cancel requests for its own clients.
type Peer struct {
	ID       int
	Host     string
	Port     int
	PoolSize int // PoolSize is the peer's own, or else default_pool_size. 0 is no limit.

	ownPoolSize *int
}

func peerScope() scope[Peer] {
	return scope[Peer]{section: "[peers.ID]", settings: []setting[Peer]{
		declare("host", serverHost(), "", func(p *Peer) *string { return &p.Host },
			"The peer's host name or IP address, or its Unix socket's directory. Required."),
		declare("port", port(), "6432", func(p *Peer) *int { return &p.Port },
			"The peer's port."),
		declare("pool_size", optional(count()), "", func(p *Peer) **int { return &p.ownPoolSize },
			"Most cancel requests on their way to the peer at once. Unset: `default_pool_size`."),
	}}
}

// addPeer checks an entry whose settings have all been read, and completes it.
func (c *Config) addPeer(name string, peer *Peer) (err error) {
	peer.ID, err = integer(1, maxPeerID).parse(name)
	if err != nil {
		return fmt.Errorf("a peer is named by its peer_id: %w", err)
	}
	if peer.Host == "" {
		return fmt.Errorf("peer %d needs a host", peer.ID)
	}
	c.Peers[peer.ID] = peer
	return nil
}

// resolvePeers works on copies, because With shares the entries with a running Config.
func (c *Config) resolvePeers() {
	peers := make(map[int]*Peer, len(c.Peers))
	for id, peer := range c.Peers {
		resolved := *peer
		resolved.PoolSize = *cmp.Or(peer.ownPoolSize, &c.DefaultPoolSize)
		peers[id] = &resolved
	}
	c.Peers = peers
}
