package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
)

// newCPUGroup makes a cgroup below the test's own, with a limit in hundredths of a core.
func newCPUGroup(t *testing.T, percent int) string {
	t.Helper()
	groups, _ := os.ReadFile("/proc/self/cgroup") // Without the file nothing matches.
	own := regexp.MustCompile(`(?m)^\d+:cpu(?:,cpuacct)?:(.*)$`).FindSubmatch(groups)
	if own == nil {
		t.Skip("only cgroup v1 lets a group that has processes limit one below it")
	}
	dir, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/cpu", string(own[1])), "pooler-test-")
	if err != nil {
		t.Skipf("cannot make a cgroup: %v", err)
	}
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	must(t, os.WriteFile(filepath.Join(dir, "cpu.cfs_period_us"), []byte("100000"), 0o600))
	if err := os.WriteFile(filepath.Join(dir, "cpu.cfs_quota_us"), []byte(strconv.Itoa(percent*1000)), 0o600); err != nil {
		t.Skipf("the test's own cgroup has a lower limit: %v", err)
	}
	return dir
}

func TestUnderACPULimitTheDefaultWorkerThreadsUseAllOfIt(t *testing.T) {
	type limit struct{ percent, threads int }
	each(t, map[string]limit{"one core": {100, 1}, "one and a half": {150, 2}, "two": {200, 2}}, func(t *testing.T, c limit) {
		group, s := newCPUGroup(t, c.percent), newSite(t)
		p := newPooler(newDatabase(t, sharedServer))
		p.wrapper = []string{"env", "-u", "GOMAXPROCS", "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group}
		p.start(config{"pooler": {"worker_threads": 0, "http_addr": s.address}})
		_, metrics := s.get("/metrics")
		contains(t, metrics, "\ngo_sched_gomaxprocs_threads "+strconv.Itoa(min(c.threads, runtime.NumCPU()))+"\n")
	})
}
