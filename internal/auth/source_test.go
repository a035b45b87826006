package auth

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pooler/internal/config"
)

func fromCommand(arguments ...string) *Source {
	return NewSource("ann", config.SecretSource{Command: arguments, TTL: time.Hour})
}

func expectPassword(t *testing.T, s *Source, want string) Credential {
	t.Helper()
	c, err := s.Credential(t.Context())
	if err != nil || c.stored.password != want {
		t.Errorf("got %.20q, %v; want %.20q", c.stored.password, err, want)
	}
	return c
}

func TestAPasswordFileHoldsOneLineHoweverItWasSaved(t *testing.T) {
	from := func(text string) *Source { return NewSource("ann", config.SecretSource{File: write(t, text)}) }
	for _, text := range []string{" a b ", " a b \n", " a b \r\n\r\n", "\ufeff a b \n"} {
		expectPassword(t, from(text), " a b ")
	}
	for text, want := range map[string]string{"\n": "empty", "a\nb": "one line", strings.Repeat("x", maxToken+1): "longer than"} {
		_, err := from(text).Credential(t.Context())
		expect(t, "file", err, want)
	}
}

func TestASourceIsReadAgainWhenItExpiresOrIsRefused(t *testing.T) {
	file := write(t, "one")
	synctest.Test(t, func(t *testing.T) {
		s := NewSource("ann", config.SecretSource{File: file, TTL: time.Minute})
		rotate := func(text string) { must(t, os.WriteFile(file, []byte(text), 0o600)) }
		one := expectPassword(t, s, "one")
		rotate("two")
		expectPassword(t, s, "one")
		s.Rejected(one)
		two := expectPassword(t, s, "two")

		rotate("three")
		s.Rejected(two)
		expectPassword(t, s, "two") // too soon
		time.Sleep(rereadInterval)
		expectPassword(t, s, "three")

		rotate("four")
		s.Rejected(two) // late news
		time.Sleep(rereadInterval)
		expectPassword(t, s, "three")
		time.Sleep(time.Minute)
		expectPassword(t, s, "four")

		rotate("")
		time.Sleep(time.Minute)
		expectPassword(t, s, "four") // half written

		must(t, os.Remove(file))
		time.Sleep(time.Minute)
		_, err := s.Credential(t.Context())
		expect(t, "removed", err, "password_file")
		rotate("five")
		time.Sleep(rereadInterval)
		expectPassword(t, s, "five")
	})
}

func TestACommandGetsItsArgumentsAsTheyAre(t *testing.T) {
	expectPassword(t, fromCommand("echo", "$HOME; a,b *"), "$HOME; a,b *")
	token := strings.Repeat("x", maxToken)
	expectPassword(t, fromCommand("echo", token), token)
}

func TestCallersShareOneRunOfTheCommand(t *testing.T) {
	runs := write(t, "")
	s := fromCommand("sh", "-c", `printf x >> "$0"; cat "$0"`, runs)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { expectPassword(t, s, "x") })
	}
	callers.Wait()
}

func TestAFailedCommandShowsNeitherOutputNorArguments(t *testing.T) {
	for want, s := range map[string]*Source{
		"exit status 3": fromCommand("sh", "-c", "echo pencil; echo pencil >&2; exit 3"),
		"longer than":   fromCommand("yes", "pencil"),
		"one line":      fromCommand("printf", `pencil\npencil`),
		"no such file":  fromCommand(t.TempDir()+"/missing", "pencil"),
	} {
		_, err := s.Credential(t.Context())
		expect(t, "command", err, want)
		if err != nil && strings.Contains(err.Error(), "pencil") {
			t.Errorf("leaked: %v", err)
		}
	}
}

func TestACommandEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := fromCommand("sleep", "20").Credential(ctx)
	expect(t, "sleep", err, "deadline exceeded")
}
