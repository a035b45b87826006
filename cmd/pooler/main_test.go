package main

import (
	"net"
	"strings"
	"testing"

	"pooler/internal/admin"
)

func TestTheCommandLineAnswersOnTheRightStreamWithTheRightStatus(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	environ := []string{"POOLER_HTTP_ADDR=" + taken.Addr().String()}

	for _, c := range []struct {
		args, want string
		status     int
	}{
		{"-V", admin.Version(), 0},
		{"--help", "--url URL", 0},
		{"", "give a configuration file", exitUsage},
		{"--nope", "unknown flag: --nope", exitUsage},
		{"a.toml b.toml", "only one", exitUsage},
		{"missing.toml", "open missing.toml", exitFailure},
		{"check missing.ini", "open missing.ini", exitFailure},
		{"check", "give a configuration file", exitUsage},
		{"completion bash", "complete ", 0},
		{"completion", "bash, fish or zsh", exitUsage},
		{"completion csh", "bash, fish or zsh", exitUsage},
		{"convert", "give the file", exitUsage},
		{"convert a.ini b.ini", "only one", exitUsage},
		{"-d --url postgres://app@" + taken.Addr().String(), "needs the pidfile", exitFailure},
		{"-q --url postgres://app@" + taken.Addr().String(), "pooler: http_addr: ", exitFailure},
	} {
		var stdout, stderr strings.Builder
		status := run(strings.Fields(c.args), environ, &stdout, &stderr)
		answer, other := stdout.String(), stderr.String()
		if c.status != 0 {
			answer, other = other, answer
		}
		if status != c.status || !strings.Contains(answer, c.want) || other != "" {
			t.Errorf("pooler %s: status %d, stdout %q, stderr %q", c.args, status, &stdout, &stderr)
		}
	}
}
