package logging

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"pooler/internal/config"
)

// Output is where a running pooler logs: standard error, logfile and syslog.
// If one of them fails, it loses the entry. If one stalls, it does not block those who log.
type Output struct {
	level   zap.AtomicLevel
	syslog  systemLog
	closing sync.WaitGroup // closing waits for old logfiles to close.

	mu     sync.Mutex
	stderr *stream
	quiet  bool
	path   string
	file   *stream // file is nil without a logfile.

	second  time.Time // second is when the current second began.
	lines   int       // lines counts the lines written in that second.
	flooded bool      // flooded is set if the second before had too many.
	pending []byte
}

// NewOutput writes to stderr alone until Configure.
func NewOutput(stderr io.Writer) *Output {
	return &Output{level: zap.NewAtomicLevel(), stderr: &stream{out: stderr}}
}

// Logger returns a logger that writes to o. The format is the log_format setting.
func (o *Output) Logger(format string) *zap.Logger {
	return zap.New(zapcore.NewTee(append(o.syslog.cores(format), newCore(o, newEncoder(format, true), o.level))...))
}

// Configure follows the settings and opens the logfile anew. If it cannot, the old file stays in use.
func (o *Output) Configure(s *config.Settings) error {
	o.level.SetLevel(Level(s.Verbose))
	o.syslog.configure(s)
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.openLocked(s.LogFile)
}

// Reopen opens the logfile again, after it has been rotated.
func (o *Output) Reopen() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.openLocked(o.path)
}

func (o *Output) openLocked(path string) (err error) {
	o.flushLocked()
	var file *os.File
	if path != "" {
		// Without O_NONBLOCK, opening a named pipe waits for a reader.
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o666)
		if err != nil {
			return fmt.Errorf("logfile: %w", err)
		}
	}
	if o.file != nil {
		o.closing.Go(o.file.close)
	}
	o.path, o.file = path, nil
	if file != nil {
		o.file = &stream{out: file}
	}
	// A daemon has no standard error, so its crash would leave no trace.
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// Quiet stops the writing to standard error.
func (o *Output) Quiet() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushLocked()
	o.quiet = true
}

// Close closes the logfile and the connection to syslog.
func (o *Output) Close() error {
	o.syslog.queue.wait(closeTimeout)
	err := o.Configure(&config.Settings{})
	o.stderr.wait(closeTimeout)
	o.closing.Wait()
	return err
}

// Write takes one whole line. Under heavy logging it batches lines briefly, since a write costs as much as a login.
func (o *Output) Write(line []byte) (int, error) {
	const (
		linesAtOnce = 50 // This many lines a second are written without delay.
		delay       = 100 * time.Millisecond
		maxPending  = 256 << 10
	)
	o.mu.Lock()
	defer o.mu.Unlock()
	if now := time.Now(); now.Sub(o.second) >= time.Second {
		// A flood that goes on is batched from the start of each second.
		o.flooded = o.lines > linesAtOnce && now.Sub(o.second) < 2*time.Second
		o.second, o.lines = now, 0
	}
	o.pending = append(o.pending, line...)
	o.lines++
	if o.lines <= linesAtOnce && !o.flooded || len(o.pending) >= maxPending {
		o.flushLocked()
	} else if len(o.pending) == len(line) {
		time.AfterFunc(delay, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.flushLocked()
		})
	}
	return len(line), nil
}

func (o *Output) flushLocked() {
	if len(o.pending) == 0 {
		return
	}
	if !o.quiet {
		o.stderr.write(o.pending)
	}
	if o.file != nil {
		o.file.write(o.pending)
	}
	o.pending = nil // the streams may still hold it
}

// stream is standard error or a logfile.
type stream struct {
	writeQueue
	out io.Writer
}

func (s *stream) write(lines []byte) {
	s.put(len(lines), func() { _, _ = s.out.Write(lines) })
}

func (s *stream) close() {
	s.wait(closeTimeout)
	_ = s.out.(io.Closer).Close() // nothing is buffered
}
