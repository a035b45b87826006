package relay

import (
	"errors"

	"go.uber.org/zap"

	"pooler/internal/proto"
	"pooler/internal/server/notify"
	"pooler/internal/session/connstate"
)

// subscriber is a client as its database's shared connection for LISTEN sees it.
type subscriber struct{ *client }

// subscribeLocked makes the shared connection listen to these channels for the client, and then notify any marker.
func (s subscriber) subscribeLocked(channels []string, marker string) {
	if !s.state.ended() {
		s.subscribed = true
		s.route.Home().Subscribe(s, channels, marker)
	}
}

// Subscribed lets the client's LISTEN be acknowledged.
func (s subscriber) Subscribed() {
	s.update(func(e *event) {
		if s.frozen != nil {
			s.frozen.subscribed <- struct{}{}
		} else {
			s.session.Subscribed(e.plan)
		}
	})
}

// Notify takes notifications from the shared connection.
func (s subscriber) Notify(notifications []notify.Notification) {
	s.update(func(e *event) {
		if s.frozen != nil {
			notifications = s.frozen.splitAtMarkerLocked(notifications)
		}
		s.deliverLocked(notifications, e)
	})
}

func (s subscriber) deliverLocked(notifications []notify.Notification, e *event) {
	unsent := s.conn.Backlog()
	for _, n := range notifications {
		s.session.Notify(connstate.Notification(n), unsent, e.plan)
	}
}

// Lost ends a client that can no longer be sure of its notifications. One that has only begun to listen keeps its backend.
func (s subscriber) Lost(err error) {
	s.update(func(e *event) {
		listened := len(s.session.Channels()) > 0
		if !s.session.SharedConnectionLost(e.plan) {
			s.failLocked(listenerLost(err), e)
		} else if listened {
			s.relay.pooler.Log.Warn("cannot share LISTEN, so the client keeps its server connection", append(s.fieldsLocked(), zap.Error(err))...)
		}
	})
}

func listenerLost(err error) *proto.Error {
	code := proto.ConnectionFailure
	if cause, ok := errors.AsType[*proto.Error](err); ok {
		code = cause.Code
	}
	return proto.Fatalf(code, "the server connection for LISTEN was lost: %v", err).
		WithHint("Notifications may have been missed. Connect and LISTEN again.")
}
