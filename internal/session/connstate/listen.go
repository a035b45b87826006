package connstate

import (
	"slices"
	"strconv"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// listener is a client's side of LISTEN. The statement really runs, so that the server decides when it commits. Then
// its channels move to the database's shared connection.
type listener struct {
	// channels is sorted.
	channels []string
	// queue holds notifications until the client's transaction ends, and queueSize counts its bytes.
	queue     []queued
	queueSize int
}

// Channels lists what the client listens to, in the server's encoding. The caller must not change the list.
func (c *Client) Channels() []string {
	if c.listener == nil {
		return nil
	}
	return c.listener.channels
}

// Listens reports whether the client would miss anything if the shared connection broke.
func (c *Client) Listens() bool { return len(c.Channels()) > 0 }

func (c *Client) listensTo(channel string) bool {
	_, found := slices.BinarySearch(c.Channels(), channel)
	return found
}

func (b *Backend) markerPrefix() string { return b.statements.Prefix() + "u" }

// markUnlisten returns SQL to follow an UNLISTEN, which does nothing on a backend that does not listen. It listens to a
// marker channel, which commits or rolls back with the UNLISTEN, and so tells the probe.
func (b *Backend) markUnlisten(op sqlscan.Op) []string {
	c, s := b.client, &b.suspects
	channel, ok := c.toServerEncoding(op.Name)
	if !ok || op.Kind == sqlscan.OpUnlisten && !c.listensTo(channel) || !c.Listens() {
		return nil
	}
	s.unlistens = append(s.unlistens, channel)
	return []string{"LISTEN " + b.markerPrefix() + strconv.Itoa(len(s.unlistens)-1)}
}

// NeedsChannels reports whether a text can only do its work once the backend itself listens as the client does.
func (b *Backend) NeedsChannels(e sqlscan.Effects, flags sqlscan.Flags) bool {
	const inBlock = sqlscan.Listens | sqlscan.Runs
	return b.client.Listens() && !b.hasAllChannels &&
		(flags&sqlscan.ListsChannels != 0 || flags&inBlock == inBlock && !e.Has(sqlscan.OpListen))
}

// ListenSQL returns what makes the idle backend listen to the client's channels until the next probe, or "".
func (b *Backend) ListenSQL() string {
	var sql strings.Builder
	for _, channel := range b.client.Channels() {
		name, err := b.client.toClientEncoding(channel)
		if err != nil {
			return ""
		}
		sql.WriteString("LISTEN " + proto.QuoteIdentifier(name) + ";")
	}
	b.hasAllChannels = true
	b.suspects.flags |= sqlscan.Listens
	return sql.String()
}

// ListenFailed follows a failure of that SQL.
func (b *Backend) ListenFailed() { b.hasAllChannels = false }

// adoptChannels works out the client's channels from what the backend now listens to.
func (b *Backend) adoptChannels() {
	const allChannels = ""
	c := b.client
	var added, channels []string
	dropped := map[string]bool{allChannels: b.hasAllChannels}
	for _, r := range b.probe.rows {
		if r.kind != rowChannel {
			continue
		}
		b.listening = true
		suffix, isMarker := strings.CutPrefix(r.name, b.markerPrefix())
		if number, err := strconv.Atoi(suffix); isMarker && err == nil && number >= 0 && number < len(b.suspects.unlistens) {
			dropped[b.suspects.unlistens[number]] = true
			b.markers = append(b.markers, r.name)
		} else {
			added = append(added, r.name)
		}
	}
	b.hasAllChannels = false
	if !dropped[allChannels] {
		channels = append(make([]string, 0, len(c.Channels())+len(added)), c.Channels()...)
	}
	if len(dropped) > 1 {
		channels = slices.DeleteFunc(channels, func(channel string) bool { return dropped[channel] })
	}
	channels = append(channels, added...)
	slices.Sort(channels)
	channels = slices.Compact(channels)
	// A channel that has stayed on the backend cannot move later, because notifications would be lost in between.
	if b.holds&holdsChannels != 0 || len(channels) > maxChannels {
		all := len(channels)
		channels = slices.DeleteFunc(channels, func(channel string) bool { return !c.listensTo(channel) })
		b.holds &^= holdsChannels
		if len(channels) < all {
			b.holds |= holdsChannels
		}
	}
	if slices.Equal(channels, c.Channels()) {
		return
	}
	if c.listener == nil {
		c.listener = new(listener)
	}
	c.listener.channels = channels
	b.subscribeDue = true
}

// Subscribed follows the success of the Subscribe step.
func (b *Backend) Subscribed() {
	b.notified = 0
	if b.client.Listens() {
		b.shared.listenPins.Store(false)
	}
}

// SubscribeFailed leaves the client's channels on the backend, where its LISTEN has committed. It reports false if the
// client had channels on the shared connection already, and so may have missed notifications.
func (b *Backend) SubscribeFailed() bool {
	if b.hadChannels {
		return false
	}
	if b.client.Listens() {
		b.client.listener.channels = nil
		b.holds |= holdsChannels
		b.shared.listenPins.Store(true)
	}
	return true
}

// unlistenSQL ends all of the backend's listening but that which is its client's own.
func (b *Backend) unlistenSQL() string {
	markers := b.markers
	b.markers = nil
	if b.holds&holdsChannels != 0 {
		return "UNLISTEN " + strings.Join(markers, ";UNLISTEN ")
	}
	b.listening = false
	return "UNLISTEN *"
}
