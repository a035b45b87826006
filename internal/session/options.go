package session

import "pooler/internal/config"

// Options is a pool's configuration. It is immutable.
type Options struct {
	Mode                   config.PoolMode
	MaxPrepared            int
	MaxPacketSize          int
	ResetQuery, CheckQuery string
	ResetAlways            bool // ResetQuery also follows each transaction
	ExtendedOnly           bool

	Track             bool // connection state follows a client that shares backends
	CheckAlways       bool // every transaction is suspect
	MaxPinned         int
	NotificationQueue int // bytes

	Shared *Shared
}

func (o *Options) checkText() string {
	if o.CheckQuery == config.EmptyQuery {
		return ""
	}
	return o.CheckQuery
}
