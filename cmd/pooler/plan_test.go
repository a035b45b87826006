package main

import (
	"strings"
	"testing"
)

func TestPlanShowsItsSumAndFailsWhenTheDeploymentDoesNotFit(t *testing.T) {
	const rest = "--max-connections 100 --app worker=2x5 --app migration=1x5 --app cron=2 --app psql=1 "
	for _, c := range []struct {
		args, want string
		status     int
	}{
		{rest + "--app web=8x10", "98 > 97", exitFailure},
		{rest + "--app web=4x10", "58 <= 97", 0},
		{rest + "--app web=4x10 --max-replicas web=10 --headroom 1", "web: 7 (a budget of 78 over 10)", exitFailure},
		{rest + "--app web=4x10 --max-replicas web=50", "under 2", exitFailure},
		{rest + "--app web=8x10 --json", `"total":98,"total_at_max_replicas":98,"fits":false`, exitFailure},
		{"--help", "--max-replicas", 0},
		{"--app web=8x10", "give --max-connections", exitUsage},
		{"--max-connections 100", "at least one --app", exitUsage},
		{rest + "--app web=8x", "write NAME=", exitUsage},
		{rest + "--app web=0x10", "write NAME=", exitUsage},
		{rest + "--app 8x10", "write NAME=", exitUsage},
		{rest + "--app web=9999999999x9999999999", "write NAME=", exitUsage},
		{rest + "--app cron=1", "twice", exitUsage},
		{rest + "--max-replicas wbe=3", `"wbe"`, exitUsage},
		{rest + "--max-replicas worker=1", "its 2 replicas", exitUsage},
		{rest + "--reserved -1", "not a number of connections", exitUsage},
		{rest + "web=8x10", "only flags", exitUsage},
	} {
		var output strings.Builder
		if status := run(strings.Fields("plan "+c.args), nil, &output, &output); status != c.status || !strings.Contains(output.String(), c.want) {
			t.Errorf("pooler plan %s: status %d:\n%s", c.args, status, &output)
		}
	}
}
