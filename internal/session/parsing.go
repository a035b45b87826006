package session

import (
	"crypto/rand"
	"slices"
	"strings"

	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// privateMark, in a context, makes it equal no other session's.
const privateMark = "private"

// parsing is what the meaning of a client's SQL depends on.
type parsing struct {
	context settings.Values
	private settings.Values // context with privateMark, made when first needed
	scan    sqlscan.Options

	reported, settings settings.Values // what context was made from
}

// literalSettings decide what a constant means, once and for all, when a statement is parsed.
func literalSettings() [5]string {
	return [...]string{"client_encoding", "DateStyle", "IntervalStyle", "standard_conforming_strings", "TimeZone"}
}

func (p *parsing) update(reported, current settings.Values) {
	if reported == p.reported && current == p.settings {
		return
	}
	path, ok := reported.Lookup("search_path")
	if !ok {
		path = current.Get("search_path")
	}
	values := map[string]string{"search_path": path}
	for _, name := range literalSettings() {
		values[name] = reported.Get(name)
	}
	if context := settings.Of(values); context != p.context {
		p.context, p.private = context, settings.Values{}
	}
	p.reported, p.settings = reported, current
	mentions := p.scan.Mentions
	p.scan = scanOptions(p.context)
	p.scan.Mentions = mentions
}

func scanOptions(context settings.Values) sqlscan.Options {
	return sqlscan.Options{
		BackslashEscapes: context.Get("standard_conforming_strings") == "off",
		Encoding:         sqlscan.EncodingOf(context.Get("client_encoding")),
	}
}

// parseContext returns the settings under which the server will parse the next request. The server reports a change
// only at the end of a batch, so what is parsed after one is shared with nobody.
func (s *Session) parseContext() settings.Values {
	p := &s.parsing
	if s.backend == nil || !s.backend.parsingUnsure {
		return p.context
	}
	if p.private.Empty() {
		p.private = p.context.With(privateMark, rand.Text())
	}
	return p.private
}

// borrowContext makes the server read st's constants as it first did, until restoreContext.
func (s *Session) borrowContext(st *statement, plan *Plan) { s.switchContext(st, st.id.Context, plan) }

func (s *Session) restoreContext(st *statement, plan *Plan) {
	s.switchContext(st, s.parseContext(), plan)
}

func (s *Session) switchContext(st *statement, to settings.Values, plan *Plan) {
	then, now := st.id.Context, s.parseContext()
	// After a change of search_path, PostgreSQL itself parses again under the present settings.
	if then == now || then.Get(privateMark)+now.Get(privateMark) != "" || then.Get("search_path") != now.Get("search_path") {
		return
	}
	text := st.text()
	if !strings.Contains(text, "$$") && !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || r > '~' }) {
		return
	}
	a, lexicalOnly := assignments{local: true}, mayNeedOwnTransaction(text)
	for _, name := range literalSettings() {
		if then.Get(name) != now.Get(name) && (!lexicalOnly || name == "client_encoding" || name == "standard_conforming_strings") {
			a.set(name, to.Get(name))
		}
	}
	if sql := a.String(); sql != "" {
		s.backend.execute(sql, plan)
	}
}

// mayNeedOwnTransaction knows the utility commands that act differently after a statement of ours. They read their constants
// only when they run.
func mayNeedOwnTransaction(text string) bool {
	for word := range strings.FieldsSeq(text) {
		return slices.Contains([]string{"vacuum", "reindex", "cluster", "create", "alter", "drop", "do", "set"}, strings.ToLower(word))
	}
	return false
}
