package notify

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

const invalidName = "42602"

type stepKind uint8

const (
	emptyQuery stepKind = iota // The server sends pending notifications before it is ready again.
	overrideDefaults
	listen
	unlisten
	notifyMarker
	beat // A heartbeat is a lone Sync, which the server answers without running or logging a statement.
)

// step is one query. Each is a transaction of its own, so that an error in one leaves the others alone.
type step struct {
	kind stepKind
	text string // text is the channel, or the SQL that overrides the defaults.
	err  *proto.Error
}

func (s step) message() pgproto3.Message {
	if s.kind == beat {
		return &pgproto3.Sync{}
	}
	return &pgproto3.Query{String: s.query()}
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

// overrideDefaultsSQL overrides the timeouts and the isolation that a role or database may have by default. The server
// takes a snapshot to read notifications, and a serializable, deferrable one would wait for other transactions.
func overrideDefaultsSQL(parameters []proto.Setting) string {
	var major int
	for _, p := range parameters {
		if p.Name == "server_version" {
			_, _ = fmt.Sscanf(p.Value, "%d", &major) // An unreadable version counts as old.
		}
	}
	sql := "SET statement_timeout = 0; SET lock_timeout = 0; SET default_transaction_isolation = 'read committed'"
	if major >= 14 {
		// The heartbeat keeps this from passing. It frees the server's end of a connection that we have given up as silent.
		sql += "; SET idle_session_timeout = '1min'"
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
