package prepared

import (
	"crypto/rand"
	"slices"
	"strings"

	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// privateMark, in a context, makes it equal no other client's.
const privateMark = "private"

// parseSettings is what the meaning of a client's SQL depends on.
type parseSettings struct {
	context settings.Values
	// private is context with privateMark. It is made when first needed.
	private settings.Values
	scan    sqlscan.Options
	// reported and current are what context was made from.
	reported, current settings.Values
}

// literalSettings decide what a constant means, once and for all, when a statement is parsed.
func literalSettings() [5]string {
	return [...]string{"client_encoding", "DateStyle", "IntervalStyle", "standard_conforming_strings", "TimeZone"}
}

// SetParameters takes what the server reports for the client, and the client's settings.
func (p *parseSettings) SetParameters(reported, current settings.Values) {
	if reported == p.reported && current == p.current {
		return
	}
	// Only PostgreSQL 18 and later report search_path.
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
	p.reported, p.current = reported, current
	p.scan = withContext(p.scan, p.context)
	p.scan.Transcodes = reported.Get("client_encoding") != reported.Get("server_encoding")
}

// SetCatalog gives scans a catalog, or none. With mentions, they also list the settings that a text reads.
func (p *parseSettings) SetCatalog(catalog sqlscan.Catalog, mentions bool) {
	p.scan.Catalog, p.scan.Mentions = catalog, mentions
}

// ScanOptions says how the server splits the client's SQL into tokens.
func (p *parseSettings) ScanOptions() sqlscan.Options { return p.scan }

// Scan says what a text of the client's may do.
func (p *parseSettings) Scan(text []byte) sqlscan.Effects {
	return sqlscan.Scan(text, p.scan).Effects()
}

func withContext(options sqlscan.Options, context settings.Values) sqlscan.Options {
	options.BackslashEscapes = context.Get("standard_conforming_strings") == "off"
	options.Encoding = sqlscan.EncodingOf(context.Get("client_encoding"))
	return options
}

// ContextMayChange is for a request that may change a setting that parsing depends on. The server reports that only at
// the end of the series, so what is parsed until then is shared with nobody.
func (b *Backend) ContextMayChange() { b.contextUnsure = true }

// context returns the settings under which the server will parse the next request.
func (b *Backend) context() settings.Values {
	c := b.client
	if !b.contextUnsure {
		return c.context
	}
	if c.private.Empty() {
		c.private = c.context.With(privateMark, rand.Text())
	}
	return c.private
}

// switchContext makes the server read constants under the settings in to, if st's would otherwise change their meaning.
func (b *Backend) switchContext(st *Statement, to settings.Values, out Sender) {
	then, now := st.id.context, b.context()
	// After a change of search_path, PostgreSQL itself parses again under the present settings.
	if then == now || then.Get(privateMark)+now.Get(privateMark) != "" || then.Get("search_path") != now.Get("search_path") {
		return
	}
	text := st.Text()
	if !strings.Contains(text, "$$") && !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || r > '~' }) {
		return
	}
	assignments := settings.Assignments{Local: true}
	lexicalOnly := mayNeedOwnTransaction(text)
	for _, name := range literalSettings() {
		if then.Get(name) != now.Get(name) && (!lexicalOnly || name == "client_encoding" || name == "standard_conforming_strings") {
			assignments.Set(name, to.Get(name))
		}
	}
	out.Assign(assignments)
}

// mayNeedOwnTransaction knows the utility commands that act differently after a statement of ours. They read their
// constants only when they run.
func mayNeedOwnTransaction(text string) bool {
	for word := range strings.FieldsSeq(text) {
		return slices.Contains([]string{"vacuum", "reindex", "cluster", "create", "alter", "drop", "do", "set"}, strings.ToLower(word))
	}
	return false
}
