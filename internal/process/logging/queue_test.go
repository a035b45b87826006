package logging

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pooler/internal/config"
)

func TestAStalledStderrAndSyslogCostTheLogfileNothing(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "syslog-") // t.TempDir is too long for a socket's path
	must(t, err)
	defer os.RemoveAll(dir)
	reader, stderr := io.Pipe()
	output := NewOutput(stderr)
	output.syslog.network, output.syslog.address = "unixgram", filepath.Join(dir, "socket")
	unread, err := net.ListenPacket(output.syslog.network, output.syslog.address)
	must(t, err)
	path := filepath.Join(dir, "log")
	must(t, output.Configure(&config.Settings{LogFile: path, Syslog: true}))

	const lines, size = 1000, 4000
	log := output.Logger("text")
	for range lines {
		log.Info(strings.Repeat("x", size))
	}
	must(t, output.Reopen())
	must(t, unread.Close())
	go func() {
		_ = output.Close() // it opens nothing
		stderr.Close()
	}()
	kept := 0
	for late := bufio.NewScanner(reader); late.Scan(); {
		kept++
	}
	if kept < maxQueued/size/2 || kept > lines/2 {
		t.Errorf("%d lines were kept for standard error, want about %d", kept, maxQueued/size)
	}
	text, err := os.ReadFile(path)
	must(t, err)
	if got := strings.Count(string(text), "\n"); got != lines {
		t.Errorf("the logfile has %d lines, want %d", got, lines)
	}
}
