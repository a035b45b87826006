package proxy

import (
	"container/list"
	"sync"
	"time"
)

// lobbyPatience is how long a login keeps its place in a full lobby. Without a limit, idle sockets could lock everybody out.
const lobbyPatience = 5 * time.Second

// lobby holds the connections that have not finished logging in, oldest first.
type lobby struct {
	mu       sync.Mutex
	arrivals list.List
	vacancy  chan struct{} // closed when one leaves; nil unless somebody waits
}

// enter waits for a place. Meanwhile the kernel queues further connections.
func (l *lobby) enter(a *arrival, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for limit > 0 && l.arrivals.Len() >= limit {
		oldest := l.arrivals.Front().Value.(*arrival)
		if left := lobbyPatience - time.Since(oldest.since); left > 0 {
			l.awaitVacancy(left)
		} else {
			l.arrivals.Remove(oldest.place)
			oldest.turnAway(tooManyLogins())
		}
	}
	a.since, a.place = time.Now(), l.arrivals.PushBack(a)
}

func (l *lobby) awaitVacancy(patience time.Duration) {
	if l.vacancy == nil {
		l.vacancy = make(chan struct{})
	}
	vacancy := l.vacancy
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-vacancy:
	case <-time.After(patience):
	}
}

// leave may be called again. Once it returns, the arrival cannot be turned away.
func (l *lobby) leave(a *arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrivals.Remove(a.place)
	if l.vacancy != nil {
		close(l.vacancy)
		l.vacancy = nil
	}
}

func (l *lobby) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrivals.Len()
}
