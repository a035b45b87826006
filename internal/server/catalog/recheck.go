package catalog

import "pooler/internal/proto"

// RequestRecheck has the next client that takes a backend ask whether the role may still log in, and call onRefusal if
// not. It is for when no new connection can tell, because the server refuses the password first.
func (l *Login) RequestRecheck(onRefusal func()) { l.recheck.Store(&onRefusal) }

// WantsRecheck reports whether BeginRecheck is due. The Login may be nil.
func (l *Login) WantsRecheck() bool { return l != nil && l.recheck.Load() != nil }

// BeginRecheck is Begin for a client that has logged in already. Its Finish neither refuses that nor replaces backends.
func (l *Login) BeginRecheck() (*LoginCheck, string) {
	check, sql := l.Begin()
	check.isRecheck, check.onRefusal = true, l.recheck.Swap(nil)
	return check, sql
}

func (c *LoginCheck) finishRecheck(err *proto.Error) {
	if err != nil {
		return
	}
	refusal := c.refusal()
	c.login.mu.Lock()
	c.login.refusal = refusal
	c.login.mu.Unlock()
	if refusal != nil && c.onRefusal != nil {
		(*c.onRefusal)()
	}
}
