package settings

import "strings"

// Canonical spells the values that drivers send at login as the server reports them, because some drivers refuse
// any other spelling. current is the value that it replaces.
func Canonical(name, value, current string) string {
	switch upper := strings.ToUpper(strings.Trim(value, "'")); {
	case name == "client_encoding" && (upper == "UTF-8" || upper == "UNICODE"):
		return "UTF8"
	case name == "client_encoding":
		return upper
	case name == "DateStyle" && upper == "ISO":
		_, order, _ := strings.Cut(current, ",")
		return "ISO," + order
	}
	return value
}
