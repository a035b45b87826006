package classify

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// Objects is a catalog that also knows which of a database's objects need the primary.
type Objects interface {
	sqlscan.Catalog
	// NeedsPrimary returns 0 for a name whose use means the same on a standby.
	NeedsPrimary(name []byte) stats.Reason
	// OperatorsNeedPrimary is NeedsPrimary for the operators in a text.
	OperatorsNeedPrimary(text []byte) stats.Reason
}

// Verdict says whether a text could run on a standby.
type Verdict struct {
	// Stays is 0 unless something in it needs the primary.
	Stays stats.Reason
	// Executes names the statement of an EXECUTE, whose text needs a Verdict too.
	Executes string
	// Holds is set if it may take an advisory lock, or leave something on its connection that cannot move.
	Holds bool
	// MayEndBlock is set if it has a word that ends a transaction, and GoesOn if more may follow that.
	MayEndBlock, GoesOn bool
}

// Judge scans a text.
func Judge(text []byte, options sqlscan.Options, objects Objects) Verdict {
	const holds = sqlscan.Locks | sqlscan.Listens | sqlscan.Pins | sqlscan.HoldsCursor | sqlscan.KeepsState | sqlscan.Dblink
	words := &wordChecker{Objects: objects, verdict: Verdict{Stays: objects.OperatorsNeedPrimary(text)}}
	options.Catalog, options.Mentions = words, false
	found := sqlscan.Scan(text, options)
	v, flags, ops := words.verdict, found.Flags, found.Ops
	v.Holds = v.Holds || flags&holds != 0
	v.GoesOn = v.GoesOn || found.Statements > 1
	if found.Statements == 1 {
		v.MayEndBlock = LeadingEnd(text) != ""
	}
	if len(ops) == 1 && ops[0].Kind == sqlscan.OpExecute {
		v.Executes, flags, ops = ops[0].Name, flags&^sqlscan.AdvancesSequence, nil
	} else if len(ops) == 1 && ops[0].Body != nil {
		flags, ops = ops[0].Body.Flags, ops[0].Body.Ops
	}
	switch {
	case flags&(sqlscan.ReadsSequence|sqlscan.AdvancesSequence) != 0:
		v.Stays = max(v.Stays, stats.ReasonSequence)
	case flags == sqlscan.CallsUnknown:
		v.Stays = stats.ReasonCatalog
	case flags != 0 || len(ops) > 0:
		v.Stays = max(v.Stays, stats.ReasonState)
	case found.Statements != 1:
		v.Stays = max(v.Stays, stats.ReasonOther)
	case words.settingReads > 0 && words.settingReads != len(customSettingRead.FindAllIndex(text, -1)):
		v.Stays = max(v.Stays, stats.ReasonServer)
	}
	return v
}

// A custom setting follows its client, while a built-in one may describe the server.
var customSettingRead = regexp.MustCompile(`(?i)current_setting\s*\(\s*'\w+\.`)

// wordChecker is the catalog of one scan, which shows it every word.
type wordChecker struct {
	Objects
	verdict      Verdict
	afterFor     bool
	settingReads int
	// openCases counts the CASE expressions that await their END.
	openCases int
}

func (w *wordChecker) Lookup(name []byte) *sqlscan.Object {
	v, why := &w.verdict, max(BuiltinNeedsPrimary(name), w.NeedsPrimary(name))
	v.Holds = v.Holds || why == stats.ReasonLock
	switch word := proto.BorrowedText(name); {
	case w.afterFor && (word == "update" || word == "share"):
		why = stats.ReasonLock
	case word == "insert", word == "update", word == "delete", word == "merge", word == "into":
		why = stats.ReasonWrite
	case word == "current_setting":
		w.settingReads++
	case word == "case":
		w.openCases++
	case word == "end" && w.openCases > 0:
		w.openCases--
	case word == "commit", word == "rollback", word == "abort", word == "end":
		v.MayEndBlock = true
	case word == "chain":
		v.GoesOn = true
	}
	w.afterFor = string(name) == "for" || string(name) == "key"
	v.Stays = max(v.Stays, why)
	return w.Objects.Lookup(name)
}

// IsKnown sees the names before a parenthesis. Many tables have a column called version.
func (w *wordChecker) IsKnown(name []byte) bool {
	if string(name) == "version" {
		w.verdict.Stays = max(w.verdict.Stays, stats.ReasonServer)
	}
	return w.Objects.IsKnown(name)
}

// BuiltinNeedsPrimary knows PostgreSQL's own functions and views by their names. It leaves volatility to the catalog.
func BuiltinNeedsPrimary(name []byte) stats.Reason {
	word := proto.BorrowedText(name)
	switch word {
	case "nextval", "currval", "lastval", "setval":
		return stats.ReasonSequence
	case "inet_server_addr", "inet_server_port", "inet_client_addr", "inet_client_port", "mxid_age":
		return stats.ReasonServer
	case "pg_catalog", "pg_typeof", "pg_size_pretty", "pg_size_bytes", "pg_column_size", "pg_has_role":
		return 0
	}
	switch {
	case strings.HasPrefix(word, "pg_advisory_"), strings.HasPrefix(word, "pg_try_advisory_"):
		return stats.ReasonLock
	case strings.HasPrefix(word, "pg_sleep"):
		return stats.ReasonVolatile
	case strings.HasPrefix(word, "pg_"), strings.HasPrefix(word, "txid_"):
		return stats.ReasonServer
	}
	return 0
}

// MayBeRead reports whether a text begins as a query does, or with EXECUTE. That rules writes out with no scan.
func MayBeRead(text []byte) bool {
	first, _ := cutKeyword(text)
	return isAnyOf(first, "select", "with", "table", "values", "execute")
}

// LeadingEnd returns COMMIT or ROLLBACK if a text's first statement ends a transaction block in that way, or else "".
func LeadingEnd(text []byte) string {
	first, text := cutKeyword(text)
	next, text := cutKeyword(text)
	if isAnyOf(next, "work", "transaction") {
		next, _ = cutKeyword(text)
	}
	switch {
	case next != "" && !isAnyOf(next, "and"):
		return ""
	case isAnyOf(first, "commit", "end"):
		return "COMMIT"
	case isAnyOf(first, "rollback", "abort"):
		return "ROLLBACK"
	}
	return ""
}

// cutKeyword takes the letters that follow any comments and opening parentheses. The keyword borrows from the text.
func cutKeyword(text []byte) (keyword string, rest []byte) {
	for comment := text; comment != nil; {
		comment, text = cutComment(bytes.TrimLeft(text, space+"\f\v("))
	}
	end := bytes.IndexFunc(text, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' })
	if end < 0 {
		end = len(text)
	}
	return proto.BorrowedText(text[:end]), text[end:]
}

func isAnyOf(keyword string, candidates ...string) bool {
	return slices.ContainsFunc(candidates, func(candidate string) bool { return strings.EqualFold(keyword, candidate) })
}

// cutComment takes a leading comment off a text. It returns nil for none, and for one that is not closed.
func cutComment(text []byte) (comment, rest []byte) {
	if body, ok := bytes.CutPrefix(text, []byte("--")); ok {
		end := bytes.IndexAny(body, "\r\n")
		if end < 0 {
			return nil, text
		}
		return body[:end:end], body[end:]
	}
	body, ok := bytes.CutPrefix(text, []byte("/*"))
	for i, depth := 0, 1; ok && i+1 < len(body); i++ {
		switch string(body[i : i+2]) {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			if depth == 0 {
				return body[:i], body[i+2:]
			}
			i++
		}
	}
	return nil, text
}

// Hint is where a comment says that its statement should run.
type Hint uint8

// The hints.
const (
	NoHint Hint = iota
	StandbyHint
	PrimaryHint
)

var hintText = regexp.MustCompile(`(?i)^\s*pooler\s*:\s*(?:(primary)|standby)\s*$`)

// ReadHint looks only at the comments before a statement, and at the one after it, so no constant can pass for one.
func ReadHint(text []byte) Hint {
	hintOf := func(comment []byte) Hint {
		match := hintText.FindSubmatch(comment)
		switch {
		case match == nil:
			return NoHint
		case match[1] != nil:
			return PrimaryHint
		}
		return StandbyHint
	}
	hint := NoHint
	trimmed, endsInComment := bytes.CutSuffix(bytes.TrimRight(text, space+";"), []byte("*/"))
	if start := bytes.LastIndex(trimmed, []byte("/*")); endsInComment && start >= 0 {
		hint = hintOf(trimmed[start+len("/*"):])
	}
	for comment, rest := cutComment(bytes.TrimLeft(text, space)); comment != nil; comment, rest = cutComment(bytes.TrimLeft(rest, space)) {
		hint = max(hint, hintOf(comment))
	}
	return hint
}

// CutBlock takes a leading BEGIN, and a COMMIT or ROLLBACK at the end, off a text of several statements.
func CutBlock(text []byte) (begin Control, body []byte) {
	first, body, several := bytes.Cut(text, []byte(";"))
	begin = ReadControl(first)
	if !several || !begin.Begins() {
		return Control{}, text
	}
	trimmed := bytes.TrimRight(body, space+";")
	if at := bytes.LastIndexByte(trimmed, ';'); at >= 0 {
		if last := ReadControl(trimmed[at+1:]); last.Tag != "" && !last.Begins() {
			body = trimmed[:at]
		}
	}
	return begin, body
}
