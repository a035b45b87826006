package admin

import (
	"runtime/debug"
	"testing"
)

func TestTheReleaseIsTheStampOrElseWhatGitGave(t *testing.T) {
	for _, c := range []struct{ stamp, module, want string }{
		{"1.2.3", "v1.0.0", "1.2.3"},
		{"v1.2.3", "(devel)", "1.2.3"},
		{"", "v1.0.0", "1.0.0"},
		{"", "v0.0.0-20300102030405-0123456789ab+dirty", "0.0.0-20300102030405-0123456789ab+dirty"},
		{"", "(devel)", "devel"},
		{"", "", "devel"},
	} {
		if got := release(c.stamp, &debug.BuildInfo{Main: debug.Module{Version: c.module}}); got != c.want {
			t.Errorf("stamp %q and module %q: got %q, want %q", c.stamp, c.module, got, c.want)
		}
	}
}
