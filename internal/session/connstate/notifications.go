package connstate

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
	// direct is set if it came from the client's own backend, and so is wanted and in the client's encoding.
	direct bool
}

// HasListener reports whether the client listens, or still has notifications to be delivered.
func (c *Client) HasListener() bool { return c.listener != nil }

// HasQueued reports whether notifications wait for Deliver.
func (c *Client) HasQueued() bool { return c.listener != nil && len(c.listener.queue) > 0 }

// Enqueue keeps a notification from the shared connection for Deliver. It returns a fatal error if too much waits for
// the client, counting the unsent bytes that it has yet to read.
func (c *Client) Enqueue(n Notification, unsent int) *proto.Error {
	return c.enqueue(queued{Notification: n}, unsent)
}

func (c *Client) enqueue(n queued, unsent int) *proto.Error {
	const overhead = 48
	l := c.listener
	l.queue = append(l.queue, n)
	l.queueSize += overhead + len(n.Channel) + len(n.Payload)
	if l.queueSize+unsent <= c.options.NotificationQueue {
		return nil
	}
	l.queue = nil
	return proto.Fatalf(proto.ProgramLimitExceeded, "too many notifications are waiting for this client (notification_queue_size)").
		WithHint("Read them sooner, end transactions sooner, or raise notification_queue_size.")
}

// Deliver sends the queued notifications. It must run between the client's transactions. Its error is fatal.
func (c *Client) Deliver(toClient *proto.Output) *proto.Error {
	l := c.listener
	if l == nil {
		return nil
	}
	for _, n := range l.queue {
		text := n.Channel + nul + n.Payload + nul
		if !n.direct {
			if !c.listensTo(n.Channel) {
				continue
			}
			var err error
			if text, err = c.toClientEncoding(text); err != nil {
				return proto.Fatalf(proto.UntranslatableCharacter, "a notification cannot be converted to client_encoding: %v", err)
			}
		}
		toClient.Message(proto.NotificationResponse, string(binary.BigEndian.AppendUint32(nil, n.PID)), text)
	}
	l.queue, l.queueSize = nil, 0
	if len(l.channels) == 0 {
		c.listener = nil
	}
	return nil
}

// notifier says whose notifications from a backend may be on their way through the shared connection. A Subscribe step
// waits for them all. A listener takes one after it has notified, and before it uses a backend on which another client has.
type notifier uint8

const (
	byClient notifier = 1 << iota
	byEarlierClient
)

// NotifiesForClient reports whether a notification from the backend's process is its present client's.
func (b *Backend) NotifiesForClient() bool { return b.notified == byClient }

// awaitEarlierNotifications is for the start of a link.
func (b *Backend) awaitEarlierNotifications() {
	if b.notified != 0 && !b.standby {
		b.notified = byEarlierClient
		b.subscribeDue, b.hadChannels = b.client.Listens(), b.client.Listens()
	}
}

// TakeNotification takes the body of one that the backend itself, whose process is pid, has sent. The client knows that
// process as clientPID. Its error is fatal.
func (b *Backend) TakeNotification(body []byte, pid, clientPID uint32) *proto.Error {
	const pidSize = 4
	c := b.client
	channel, payload, ok := proto.CutString(body[min(pidSize, len(body)):])
	if !ok || !b.listening && b.suspects.flags&sqlscan.Listens == 0 && !c.options.CheckAlways && !b.mayRunUnknownCode() {
		b.closeReason = "a function has run LISTEN on it"
		return nil
	}
	// Unless the channel stays on the backend, only the client's own notifications are taken here. Those of others could
	// be followed by a gap, between this backend's UNLISTEN and the shared connection's LISTEN.
	sender := binary.BigEndian.Uint32(body)
	name, _ := c.toServerEncoding(string(channel))
	if c.listensTo(name) || sender != pid && b.holds&(holdsUnreadable|holdsChannels) == 0 {
		return nil
	}
	if c.listener == nil {
		c.listener = new(listener)
	}
	if sender == pid {
		sender = clientPID
	}
	return c.enqueue(queued{Notification{sender, string(channel), strings.TrimSuffix(string(payload), nul)}, true}, 0)
}
