package session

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
	channels []string // sorted
	queue    []queued // until the transaction ends
	size     int      // of queue, in bytes
}

func (l *listener) hears(channel string) bool {
	if l == nil {
		return false
	}
	_, found := slices.BinarySearch(l.channels, channel)
	return found
}

// Channels lists what the client listens to, in the server's encoding. The caller must not change the list.
func (s *Session) Channels() []string {
	if s.listener == nil {
		return nil
	}
	return s.listener.channels
}

// Listens reports whether the client would miss anything if the shared connection broke.
func (s *Session) Listens() bool { return len(s.Channels()) > 0 }

// Subscribed answers Plan.Subscribe: the shared connection listens to Channels, and has delivered all that came before.
func (s *Session) Subscribed(plan *Plan) {
	if s.phase == subscribing && !s.backend.lost {
		s.settle(plan)
	}
}

func (b *Backend) marker(number int) string { return b.cache.Prefix() + "u" + strconv.Itoa(number) }

// markUnlisten returns SQL to follow an UNLISTEN, which does nothing on a backend that does not listen. The marker
// commits or rolls back with it, and so tells the probe.
func (s *Session) markUnlisten(op sqlscan.Op) string {
	b := s.backend
	channel, ok := s.toServerEncoding(op.Name)
	if !ok || op.Kind == sqlscan.OpUnlisten && !s.listener.hears(channel) || !s.Listens() {
		return ""
	}
	b.suspect.unlistens = append(b.suspect.unlistens, channel)
	return "LISTEN " + b.marker(len(b.suspect.unlistens)-1)
}

// needsChannels reports whether a text can only do its work on a backend that listens as the client does.
func needsChannels(e effects, flags sqlscan.Flags) bool {
	return flags&sqlscan.ListsChannels != 0 || flags&sqlscan.Listens != 0 && flags&sqlscan.Runs != 0 &&
		!slices.ContainsFunc(e.ops(), func(op sqlscan.Op) bool { return op.Kind == sqlscan.OpListen })
}

// bringChannels makes the idle backend listen to the client's channels, until the review.
func (s *Session) bringChannels(plan *Plan) {
	b := s.backend
	var sql strings.Builder
	for _, channel := range s.Channels() {
		name, err := s.toClientEncoding(channel)
		if err != nil {
			return
		}
		sql.WriteString("LISTEN " + proto.QuoteIdentifier(name) + ";")
	}
	b.query(sql.String(), plan)
	b.channelsHere = true
	b.suspect.flags |= sqlscan.Listens
}

// adoptChannels works out the client's channels from what the backend now listens to.
func (s *Session) adoptChannels(rows []probeRow) {
	b := s.backend
	var added []string
	gone := map[string]bool{"": b.channelsHere} // "" is all of them
	for _, row := range rows {
		if row.kind != rowChannel {
			continue
		}
		b.listening = true
		suffix, isMarker := strings.CutPrefix(row.name, b.cache.Prefix()+"u")
		if number, err := strconv.Atoi(suffix); !isMarker || err != nil || number < 0 || number >= len(b.suspect.unlistens) {
			added = append(added, row.name)
		} else {
			gone[b.suspect.unlistens[number]] = true
		}
	}
	b.channelsHere = false
	var channels []string
	if !gone[""] {
		channels = append(make([]string, 0, len(s.Channels())+len(added)), s.Channels()...)
	}
	if len(gone) > 1 {
		channels = slices.DeleteFunc(channels, func(channel string) bool { return gone[channel] })
	}
	channels = append(channels, added...)
	slices.Sort(channels)
	channels = slices.Compact(channels)
	if slices.Equal(channels, s.Channels()) {
		return
	}
	if s.listener == nil {
		s.listener = new(listener)
	}
	s.listener.channels, b.subscribeDue = channels, true
}
