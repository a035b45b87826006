package admin

import (
	"runtime/debug"
	"strings"

	"pooler/internal/proto"
)

// compatibleWith is the PgBouncer release whose console this one matches.
const compatibleWith = "1.25.2"

// stamped is set only by the linker, for `make VERSION=1.2.3`.
var stamped string

// Version is the answer to SHOW VERSION, and the first line for --version. PgBouncer's number
// comes first because monitoring tools take the first one they find to decide which columns exist.
func Version() string {
	return "PgBouncer " + compatibleWith + " (pooler " + Release() + ")"
}

// Release is this build's own version.
func Release() string {
	build, _ := debug.ReadBuildInfo()
	return release(stamped, build)
}

// release is the stamp, or else what Go took from Git: a tag, or the commit's time and hash.
func release(stamp string, build *debug.BuildInfo) string {
	if stamp == "" && build != nil {
		stamp = build.Main.Version
	}
	if stamp == "" || stamp == "(devel)" {
		return "devel"
	}
	return strings.TrimPrefix(stamp, "v")
}

// Parameters returns the settings to report to a console client at login.
func Parameters() []proto.Setting {
	return []proto.Setting{
		{Name: "server_version", Value: compatibleWith + "/bouncer"},
		{Name: "client_encoding", Value: "UTF8"},
		{Name: "server_encoding", Value: "UTF8"},
		{Name: "DateStyle", Value: "ISO"},
		{Name: "TimeZone", Value: "GMT"},
		{Name: "standard_conforming_strings", Value: "on"},
		{Name: "is_superuser", Value: "on"},
	}
}
