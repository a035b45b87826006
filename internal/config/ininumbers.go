package config

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// PgBouncer reads numbers with C's library, which takes more than our settings do.
// These functions spell such a number our way, and leave any other text as it is.

// globalNumber follows strtol and strtod: 010 is 8, any number but 0 is true, a negative limit is none, and a time may be 1e3.
func globalNumber(typeName, name, text string) string {
	if strings.ContainsAny(text, "_oO") { // Go's spellings, not C's
		return text
	}
	n, err := strconv.ParseInt(text, 0, 64)
	switch typeName {
	case boolean().name:
		if err == nil && n != 0 {
			return "1"
		} else if err == nil {
			return "0"
		}
	case count().name, milliseconds().name:
		if err == nil && n <= math.MaxUint32 && name != "max_pinned_connections" {
			return strconv.FormatInt(min(max(n, 0), math.MaxInt32), 10)
		}
	case duration().name:
		if seconds, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "+eE") {
			return strconv.FormatFloat(seconds, 'f', -1, 64)
		}
	}
	return text
}

var punctuatedNumber = regexp.MustCompile(`^(-?[0-9]+)[,;]?$`)

// entryNumber follows atoi as far as files rely on it: a comma or semicolon may follow, and a negative limit is unset.
func entryNumber(typeName, name, text string) string {
	match := punctuatedNumber.FindStringSubmatch(text)
	switch {
	case match == nil || typeName != count().name && typeName != duration().name && typeName != ports().name:
		return text
	case match[1][0] != '-' || typeName != count().name:
		return match[1]
	case strings.HasSuffix(name, "pool_size") || name == "max_pinned_connections":
		return "-1"
	}
	return "0"
}
