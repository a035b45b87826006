package login

import "time"

// workers runs logins on goroutines that are used again, because growing a new one's stack is a large part of a login's cost.
type workers struct{ next chan *Conn }

func (w workers) start(c *Conn) {
	select {
	case w.next <- c:
	default:
		go w.work(c)
	}
}

// work ends once no login has come for a while.
func (w workers) work(c *Conn) {
	const idleTimeout = 200 * time.Millisecond
	for {
		// Nothing refers to the login's buffers while its client is served.
		if serve := c.run(); serve != nil {
			serve()
		}
		select {
		case c = <-w.next:
		case <-time.After(idleTimeout):
			return
		}
	}
}
