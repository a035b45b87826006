package admin

import "pooler/internal/proto"

const (
	release = "0.1.0"
	// compatibleWith is the PgBouncer release whose console this one matches.
	compatibleWith = "1.25.2"
)

// Version is the answer to SHOW VERSION, and the first line for --version. PgBouncer's number
// comes first because monitoring tools take the first one they find to decide which columns exist.
func Version() string {
	return "PgBouncer " + compatibleWith + " (pooler " + release + ")"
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
