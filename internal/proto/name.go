package proto

import "strings"

// MaxName is how many bytes of a name PostgreSQL keeps: NAMEDATALEN - 1.
const MaxName = 63

// ApplicationName is the setting by which clients and our own connections name themselves.
const ApplicationName = "application_name"

// CutName shortens a name as the server does.
func CutName[T string | []byte](name T) T { return name[:min(len(name), MaxName)] }

// QuoteIdentifier returns SQL for exactly this name.
func QuoteIdentifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
