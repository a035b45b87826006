package drivers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// executable is the pooler. TestMain sets it before any test runs.
var executable string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "pooler-drivers-")
	if err != nil {
		log.Fatal(err)
	}
	executable = filepath.Join(dir, "pooler")
	if out, err := command(context.Background(), "go", "build", "-o", executable, "../cmd/pooler").CombinedOutput(); err != nil {
		log.Fatalf("build the pooler: %v\n%s", errors.Join(err, os.RemoveAll(dir)), out)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	ctx := deadline(t)
	for err := try(); err != nil; err = try() {
		select {
		case <-ctx.Done():
			t.Fatal(err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// together does the work of every client at once.
func together(t *testing.T, work func(client int) error) {
	t.Helper()
	var group sync.WaitGroup
	errs := make([]error, clients)
	for i := range clients {
		group.Go(func() { errs[i] = work(i) })
	}
	group.Wait()
	must(t, errors.Join(errs...))
}
