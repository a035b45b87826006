package session

import (
	"encoding/binary"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// Notification is a NOTIFY, in the server's encoding.
type Notification struct {
	PID              uint32
	Channel, Payload string
}

type queued struct {
	Notification
	direct bool // it came from the client's own backend, which knew its channel
}

// Notify takes a notification from the shared connection. unsent counts the bytes that the client has yet to read.
func (s *Session) Notify(n Notification, unsent int, plan *Plan) {
	if s.listener == nil || s.left || plan.Fatal != nil {
		return
	}
	b := s.backend
	if s.skipping || b != nil && b.touched && !s.atRest() || s.MidResponse() {
		s.enqueue(queued{Notification: n}, 0, plan)
		return
	}
	s.enqueue(queued{Notification: n}, unsent, plan)
	s.deliverNotifications(plan)
}

func (s *Session) enqueue(n queued, unsent int, plan *Plan) {
	const overhead = 48
	l := s.listener
	l.queue = append(l.queue, n)
	l.size += overhead + len(n.Channel) + len(n.Payload)
	if l.size+unsent > s.options.NotificationQueue {
		l.queue = nil
		plan.Fatal = proto.Fatalf(proto.ProgramLimitExceeded, "too many notifications are waiting for this client (notification_queue_size)").
			WithHint("Read them sooner, end transactions sooner, or raise notification_queue_size.")
	}
}

// deliverNotifications runs between the client's transactions.
func (s *Session) deliverNotifications(plan *Plan) {
	l := s.listener
	if l == nil {
		return
	}
	for _, n := range l.queue {
		if !n.direct && !l.hears(n.Channel) {
			continue
		}
		text := n.Channel + nul + n.Payload + nul
		if !n.direct {
			var err error
			text, err = s.toClientEncoding(text)
			if err != nil {
				plan.Fatal = proto.Fatalf(proto.UntranslatableCharacter, "a notification cannot be converted to client_encoding: %v", err)
				return
			}
		}
		plan.ToClient.Message(proto.NotificationResponse, string(binary.BigEndian.AppendUint32(nil, n.PID)), text)
	}
	l.queue, l.size = nil, 0
	if len(l.channels) == 0 {
		s.listener = nil
	}
}

// takeNotification takes one from the linked backend.
func (s *Session) takeNotification(f proto.Frame, plan *Plan) {
	const pidSize = 4
	b, body := s.backend, f.Body()
	if !s.tracks {
		// Without a link for life, it may be for whoever had the backend before.
		if s.linkedForLife() {
			s.deliver(nil, f, plan)
		}
		return
	}
	channel, payload, ok := proto.CutString(body[min(pidSize, len(body)):])
	if !ok || !b.listening && b.suspect.flags&sqlscan.Listens == 0 && !s.options.CheckAlways {
		b.Distrust("a function has run LISTEN on it")
		return
	}
	// Others' notifications begin with the shared connection's, since any taken here could be followed by a gap.
	pid := binary.BigEndian.Uint32(body)
	name, _ := s.toServerEncoding(string(channel))
	if s.listener.hears(name) || pid != b.PID && b.holds&holdsUnreadable == 0 {
		return
	}
	if s.listener == nil {
		s.listener = new(listener)
	}
	s.enqueue(queued{Notification{pid, string(channel), strings.TrimSuffix(string(payload), nul)}, true}, 0, plan)
}
