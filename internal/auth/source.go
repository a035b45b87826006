package auth

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"pooler/internal/config"
)

// rereadInterval limits how often a source is read when it fails, or when the server keeps refusing its password.
const rereadInterval = time.Second

var errEmptyPassword = errors.New("the password is empty")

// Source reads a password from a file or a command. Any goroutine may use it.
type Source struct {
	user     string
	from     config.SecretSource
	keyring  *Keyring
	readSlot chan struct{} // readSlot is a semaphore that Credential holds, so that only one caller reads.

	mu       sync.Mutex
	current  Credential
	err      error
	expires  time.Time
	rejected bool      // rejected means that a server refused current.
	rereadAt time.Time // rereadAt is when a refusal last caused a read.
}

// NewSource reads nothing yet.
func NewSource(user string, from config.SecretSource) *Source {
	return &Source{user: user, from: from, keyring: NewKeyring(), readSlot: make(chan struct{}, 1)}
}

// Credential returns the password, reading it if it has expired. Callers share one read.
func (s *Source) Credential(ctx context.Context) (Credential, error) {
	asked := time.Now()
	select {
	case s.readSlot <- struct{}{}:
		defer func() { <-s.readSlot }()
	case <-ctx.Done():
		return Credential{}, ctx.Err()
	}
	s.mu.Lock()
	current := s.current
	fresh := asked.Before(s.expires)
	err := s.err
	s.mu.Unlock()
	if fresh {
		return current, err
	}

	text, err := s.read(ctx)
	if err != nil && ctx.Err() != nil {
		return Credential{}, err // Not caching this error keeps one caller's deadline from failing the next caller.
	}
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rejected {
		s.rejected, s.rereadAt = false, now
	}
	// A file is empty for a moment while it is written anew.
	if errors.Is(err, errEmptyPassword) && s.from.File != "" && !s.current.Empty() {
		s.expires = now.Add(rereadInterval)
		return s.current, nil
	}
	s.err = err
	if err != nil {
		s.current = Credential{}
		s.expires = now.Add(rereadInterval)
	} else {
		s.current = Credential{stored: parseSecret(s.user, text), keyring: s.keyring}
		s.expires = now.Add(s.from.TTL)
	}
	return s.current, s.err
}

// Rejected reports that a server refused c. If that is still the password, it is read again.
func (s *Source) Rejected(c Credential) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Empty() || !s.current.stored.same(c.stored) {
		return
	}
	s.rejected = true
	if allowed := s.rereadAt.Add(rereadInterval); allowed.Before(s.expires) {
		s.expires = allowed
	}
}

// Format hides the password and the command's arguments under every verb.
func (*Source) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[password source]") }

func (s *Source) read(ctx context.Context) (text string, err error) {
	var name string
	if len(s.from.Command) > 0 {
		name = "password_command " + s.from.Command[0]
		text, err = runCommand(ctx, s.from.Command)
	} else {
		name = "password_file " + s.from.File
		text, err = config.ReadText(s.from.File)
	}
	if err == nil {
		text, err = onlyLine(text)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// onlyLine keeps spaces, which may belong to a password.
func onlyLine(text string) (string, error) {
	text = strings.TrimRight(text, "\r\n")
	switch {
	case text == "":
		return "", errEmptyPassword
	case len(text) > maxToken:
		return "", tooLong()
	case strings.ContainsAny(text, "\r\n\x00"):
		return "", errors.New("expected the password alone, on one line of UTF-8")
	}
	return text, nil
}

func tooLong() error { return fmt.Errorf("the password is longer than %d bytes", maxToken) }

const (
	commandTimeout = 30 * time.Second
	// pipeTimeout ends the wait for a child of the command that keeps its output open.
	pipeTimeout = time.Second
)

// runCommand returns a program's output. Its standard error is dropped: a traced script prints secrets there.
func runCommand(ctx context.Context, arguments []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output := &boundedOutput{stop: cancel}
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Stdout = output
	command.WaitDelay = pipeTimeout
	switch err := command.Run(); {
	case output.overflowed:
		return "", tooLong()
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return string(output.text), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("it did not finish in time: %w", ctx.Err())
	default:
		return "", err
	}
}

// boundedOutput stops a command that prints more than a password and a line end.
type boundedOutput struct {
	text       []byte
	overflowed bool
	stop       func()
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	if len(o.text)+len(p) > maxToken+len("\r\n") {
		o.overflowed = true
		o.stop()
		return 0, tooLong()
	}
	o.text = append(o.text, p...)
	return len(p), nil
}
