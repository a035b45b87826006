package notify

import (
	"fmt"
	"strings"

	"pooler/internal/proto"
)

const invalidName = "42602"

type stepKind uint8

const (
	emptyQuery stepKind = iota // The server sends pending notifications before it is ready again.
	disableTimeouts
	listen
	unlisten
	notifyMarker
)

// step is one query. Each is a transaction of its own, so that an error in one leaves the others alone.
type step struct {
	kind stepKind
	text string // text is the channel, or the SQL that disables the timeouts.
	err  *proto.Error
}

func (s step) query() string {
	switch s.kind {
	case listen:
		return "LISTEN " + proto.QuoteIdentifier(s.text)
	case unlisten:
		return "UNLISTEN " + proto.QuoteIdentifier(s.text)
	case notifyMarker:
		return "NOTIFY " + proto.QuoteIdentifier(s.text)
	}
	return s.text
}

// disableTimeoutsSQL turns off the timeouts that a role or database may have by default.
func disableTimeoutsSQL(parameters []proto.Setting) string {
	var major int
	for _, p := range parameters {
		if p.Name == "server_version" {
			_, _ = fmt.Sscanf(p.Value, "%d", &major) // An unreadable version counts as old.
		}
	}
	sql := "SET statement_timeout = 0; SET lock_timeout = 0"
	if major >= 14 {
		sql += "; SET idle_session_timeout = 0"
	}
	if major >= 17 {
		sql += "; SET transaction_timeout = 0"
	}
	return sql
}

// roundTrip is one pipelined round trip, and the requests that it answers.
type roundTrip struct {
	steps    []step
	done     int
	requests []request
	refused  map[string]*proto.Error // refused has the error of each channel that cannot be listened to.
}

// plan listens to what the requests add, and closes the routes that nobody has or asks for.
func plan(requests []request, routes *routes) *roundTrip {
	r := &roundTrip{requests: requests, refused: map[string]*proto.Error{}}
	asked := map[string]bool{}
	for _, req := range requests {
		if req.subscriber.gone() {
			continue
		}
		for _, channel := range without(req.channels, req.subscriber.channels) {
			if !asked[channel] && !routes.isOpen(channel) {
				r.listen(channel)
			}
			asked[channel] = true
		}
		if req.marker != "" {
			r.steps = append(r.steps, step{kind: notifyMarker, text: req.marker})
		}
	}
	for channel := range routes.unused {
		if !asked[channel] {
			routes.close(channel)
			r.steps = append(r.steps, step{kind: unlisten, text: channel})
		}
	}
	if len(r.steps) == 0 {
		r.steps = []step{{kind: emptyQuery}}
	}
	return r
}

func (r *roundTrip) listen(channel string) {
	// The server would cut a longer name, and its notifications would then match no route.
	if len(channel) > proto.MaxName || strings.Contains(channel, "\x00") {
		r.refused[channel] = proto.Errorf(invalidName, "a channel name must have at most %d bytes, and no NUL", proto.MaxName)
		return
	}
	r.steps = append(r.steps, step{kind: listen, text: channel})
}

func (r *roundTrip) refusal(req request) error {
	for _, channel := range req.channels {
		if err := r.refused[channel]; err != nil {
			return err
		}
	}
	return nil
}
