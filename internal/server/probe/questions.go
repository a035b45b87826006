package probe

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
)

const (
	// askInterval is the least time from one answer to the next question, for each server.
	askInterval     = 2 * time.Second
	questionTimeout = 3 * time.Second
	closeTimeout    = time.Second
	// callerTimeout is how long after its start a question is waited for. A later answer goes to the next caller.
	callerTimeout = time.Second
	// answerMemory is long enough for a slow answer to reach the next scrape.
	answerMemory = 2 * time.Minute
	maxRunning   = 8
)

// Answer is what came of one question. The zero value means that there is none yet.
type Answer[T any] struct {
	Value T
	Err   error
	// The question began at AskedAt, and ended at AnsweredAt.
	AskedAt, AnsweredAt pool.Instant
}

// questions spaces out one kind of question, and keeps each server's latest answer.
type questions[T any] struct {
	pooler *instance.Instance

	// mu guards the rest. The maps are keyed by server.
	mu      sync.Mutex
	answers map[string]Answer[T]
	running map[string]question
}

type question struct {
	deadline time.Time // Callers wait until this time.
	done     chan struct{}
}

// ask puts the question to those servers that are due, and returns the latest answers. Of a server's targets it tries
// the first that has room for a connection.
func (q *questions[T]) ask(targets []Target, put func(context.Context, Target) (T, error)) map[string]Answer[T] {
	byServer := map[string][]Target{}
	for _, target := range targets {
		byServer[target.Server] = append(byServer[target.Server], target)
	}
	for _, running := range q.start(byServer, put) {
		ctx, stop := context.WithDeadline(q.pooler.Context, running.deadline)
		wait.For(ctx, running.done)
		stop()
	}
	answers := map[string]Answer[T]{}
	for server := range byServer {
		answers[server] = q.latest(server)
	}
	return answers
}

func (q *questions[T]) latest(server string) Answer[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.answers[server]
}

// start returns the questions that are under way at these servers.
func (q *questions[T]) start(byServer map[string][]Target, put func(context.Context, Target) (T, error)) (awaited []question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.answers == nil {
		q.answers, q.running = map[string]Answer[T]{}, map[string]question{}
	}
	now := pool.Now()
	maps.DeleteFunc(q.answers, func(_ string, old Answer[T]) bool { return now-old.AnsweredAt > answerMemory })
	for server, targets := range byServer {
		running, isRunning := q.running[server]
		last, known := q.answers[server]
		if !isRunning && (known && now-last.AnsweredAt < askInterval || len(q.running) >= maxRunning) {
			continue
		}
		if !isRunning {
			running = question{time.Now().Add(callerTimeout), make(chan struct{})}
			q.running[server] = running
			go q.run(server, targets, put)
		}
		awaited = append(awaited, running)
	}
	return awaited
}

func (q *questions[T]) run(server string, targets []Target, put func(context.Context, Target) (T, error)) {
	ctx, stop := context.WithTimeout(q.pooler.Context, questionTimeout)
	defer stop()
	answer := Answer[T]{AskedAt: pool.Now()}
	panicked := panics.Catch(q.pooler.Log, func() {
		for _, target := range targets {
			answer.Value, answer.Err = put(ctx, target)
			if !errors.Is(answer.Err, errAtLimit) {
				return
			}
		}
	})
	if panicked != nil {
		answer.Err = panicked
	}
	answer.AnsweredAt = pool.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.answers[server] = answer
	close(q.running[server].done)
	delete(q.running, server)
}
