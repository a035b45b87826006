// Package filewatch reads files again once they have changed and their writer is done. It polls, because notifications
// follow neither swapped links nor network file systems.
//
// Guarantees:
//   - A value is replaced only if none of its files has changed shortly before the read, or during it.
//   - A file that has become empty, or that cannot be read, leaves the old value in use. The log says so once.
//   - A pipe is never read again.
package filewatch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	// A changed file is read once it has stayed the same for settleTime. One that may be cut short gets shrunkSettleTime.
	// One that a process still has open for writing gets openSettleTime, since NFS says that of every file.
	settleTime       = time.Second
	shrunkSettleTime = 5 * time.Second
	openSettleTime   = time.Minute

	// retryInterval is for failures that end with no change to the known files, such as a lack of descriptors.
	retryInterval = 5 * time.Second
)

// Watcher remembers files from one round to the next. One goroutine at a time may use it.
type Watcher struct {
	log            *zap.Logger
	now            time.Time
	current, prior round
}

// A round has what has been looked at since Begin. What no round looks at is forgotten.
type round struct {
	files    map[string]sighting
	failures map[string]failure // failures is keyed by the versions that could not be used.
	logged   map[string]bool
}

// A sighting is a file's version, and when that was first seen.
type sighting struct {
	version
	since time.Time
}

type failure struct {
	at    time.Time
	cause string
}

// New returns a Watcher that needs Begin.
func New(log *zap.Logger) *Watcher { return &Watcher{log: log} }

// Begin starts a round, in which Reread is called for each value.
func (w *Watcher) Begin(now time.Time) {
	w.now, w.prior = now, w.current
	w.current = round{files: map[string]sighting{}, failures: map[string]failure{}, logged: map[string]bool{}}
}

// Pause is how long to wait for the next round. It grows with thousands of files, so that the cost stays flat.
func (w *Watcher) Pause() time.Duration {
	const least, perFile = 500 * time.Millisecond, 500 * time.Microsecond
	return max(least, time.Duration(len(w.current.files))*perFile)
}

// Source is a value that was made from files.
type Source interface{ Files() Versions }

// Reread returns what read makes, if the files of old have changed and are ready. Otherwise it returns old.
func Reread[T Source](w *Watcher, old T, read func() (T, error)) T {
	loaded := old.Files()
	changed := w.changed(loaded)
	if len(changed) == 0 || !w.settled(loaded, changed) {
		return old
	}
	key := w.describe(changed)
	last, failed := w.prior.failures[key]
	if failed && w.now.Sub(last.at) < retryInterval {
		w.current.failures[key] = last
		return old
	}
	next := old
	err := w.checkKinds(changed)
	if err == nil {
		next, err = read()
	}
	if err == nil {
		if !w.stillCurrent(loaded, next.Files()) {
			return old
		}
		err = checkNotEmptied(loaded, next.Files())
	}
	if err != nil {
		w.current.failures[key] = failure{w.now, err.Error()}
		if err.Error() != last.cause && w.firstInRound(err.Error()) {
			w.log.Warn("a changed file is not used, and its earlier contents stay in force", zap.Error(err))
		}
		return old
	}
	if w.firstInRound(key) {
		w.log.Info("changed files read again", zap.Strings("files", changed))
	}
	return next
}

// look asks the file system once in a round, however many values share the file.
func (w *Watcher) look(path string) sighting {
	seen, ok := w.current.files[path]
	if ok {
		return seen
	}
	seen, ok = w.prior.files[path]
	if v := versionOf(path); !ok || v != seen.version {
		seen = sighting{v, w.now}
	}
	w.current.files[path] = seen
	return seen
}

func (w *Watcher) changed(loaded Versions) (paths []string) {
	for path, old := range loaded {
		if old.kind == stream {
			return nil
		}
		if seen := w.look(path); seen.version != old && seen.kind != forbidden {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (w *Watcher) settled(loaded Versions, changed []string) bool {
	return !slices.ContainsFunc(changed, func(path string) bool {
		seen := w.look(path)
		age := w.now.Sub(seen.since)
		return age < settleTime ||
			age < shrunkSettleTime && seen.mayBeCutFrom(loaded[path]) ||
			age < openSettleTime && seen.kind == regular && hasWriter(path)
	})
}

// stillCurrent checks what a read has seen, which may include files that were not known before it.
func (w *Watcher) stillCurrent(loaded, read Versions) bool {
	current := true
	for path, v := range read {
		// Every file is looked at, so that they all settle at once.
		current = w.look(path).version == v && versionOf(path) == v && current
	}
	return current && w.settled(loaded, slices.DeleteFunc(slices.Collect(maps.Keys(read)), func(path string) bool {
		old, known := loaded[path]
		return known && old == read[path]
	}))
}

func (w *Watcher) checkKinds(changed []string) error {
	for _, path := range changed {
		if w.look(path).kind == stream {
			return fmt.Errorf("%s is no longer a regular file", path)
		}
	}
	return nil
}

func checkNotEmptied(loaded, read Versions) error {
	for _, path := range slices.Sorted(maps.Keys(read)) {
		if v := read[path]; v.kind == regular && v.size == 0 && loaded[path].size > 0 {
			return fmt.Errorf("%s is empty: if that is meant, RELOAD", path)
		}
	}
	return nil
}

func (w *Watcher) describe(paths []string) string {
	var text []byte
	for _, path := range paths {
		text = fmt.Appendf(text, "%q%v", path, w.look(path).version)
	}
	return string(text)
}

// firstInRound keeps a file that thousands of databases share from filling the log.
func (w *Watcher) firstInRound(event string) bool {
	first := !w.current.logged[event]
	w.current.logged[event] = true
	return first
}
