package classify

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Drivers call pg_cancel_backend and pg_terminate_backend with the process ID from the login, which only the pooler knows.

// Signal is one such call.
type Signal struct {
	PID        uint32
	Terminates bool
}

// MaySignal is a quick look, which rules most texts out.
func MaySignal(text []byte) bool {
	const ending = "backend"
	for at := bytes.IndexByte(text, '_'); at >= 0; at = bytes.IndexByte(text, '_') {
		text = text[at+1:]
		if len(text) >= len(ending) && text[0]|0x20 == ending[0] && bytes.EqualFold(text[:len(ending)], []byte(ending)) {
			return true
		}
	}
	return false
}

// These match normalized text.
const (
	signalFunction = `(?:pg_catalog ?\. ?)?"?(pg_(?:cancel|terminate)_backend)"? ?\(`
	identifier     = `\w+|"[^"]+"`
)

var (
	signalStart = regexp.MustCompile(`(?:^|; ?|^prepare [^;]*\bas )select (?:\* from )?` + signalFunction)
	signalRest  = regexp.MustCompile(`^(?: ?:: ?\w+)?(?: ?(?:as )?(?:` + identifier + `))??( ?from\b[^;]*)? ?(?:;|$)`)
	// With these, a row need not follow its call at once.
	reordersRows = regexp.MustCompile(`\b(?:order|group|union|except|intersect|offset)\b`)
	warnedPID    = regexp.MustCompile(`-?\d+`)
)

// MissedSignal reads a server's warning that it knows no such process. The statement is normalized. It reports false unless
// that selects the call alone, so that the next row has its result.
func MissedSignal(statement string, notice []byte) (Signal, bool) {
	var warning pgproto3.NoticeResponse
	if warning.Decode(notice) != nil || warning.Routine != "pg_signal_backend" {
		return Signal{}, false
	}
	statement = strings.ToLower(statement)
	pid, err := strconv.ParseUint(warnedPID.FindString(warning.Message), 10, 31)
	start := signalStart.FindStringSubmatchIndex(statement)
	if err != nil || start == nil || strings.Count(statement, "_backend") != 1 {
		return Signal{}, false
	}
	rest := signalRest.FindStringSubmatch(afterArguments(statement[start[1]:]))
	if rest == nil || reordersRows.MatchString(rest[1]) {
		return Signal{}, false
	}
	return Signal{PID: uint32(pid), Terminates: statement[start[2]:start[3]] == terminateFunction}, true
}

const terminateFunction = "pg_terminate_backend"

// afterArguments returns what follows the parenthesis that closes one before the text.
func afterArguments(text string) string {
	depth := 1
	for i, c := range text {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return text[i+1:]
		}
	}
	return "("
}

// Succeeded returns the row of a call that has found its process, given the body of the row of one that has not.
func Succeeded(row []byte) (*pgproto3.DataRow, bool) {
	var decoded pgproto3.DataRow
	if decoded.Decode(row) != nil || len(decoded.Values) != 1 {
		return nil, false
	}
	// These are a boolean, a text and an integer, in each format.
	asTrue := map[string]string{"f": "t", "\x00": "\x01", "false": "true", "0": "1", "\x00\x00\x00\x00": "\x00\x00\x00\x01"}
	value, ok := asTrue[string(decoded.Values[0])]
	return &pgproto3.DataRow{Values: [][]byte{[]byte(value)}}, ok
}
