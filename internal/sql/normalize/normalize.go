// Package normalize takes the constants and comments out of SQL, so that a statement can be counted and shown without
// the values that it carries.
//
// Each constant becomes "?". So does a value in a SET that is written as a word. A list of them after IN or ARRAY, and a
// run of equal rows, count as one, however long they are.
package normalize

import (
	"bytes"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

const (
	// maxText is how much of a statement is shown, and maxCompared how much of it makes its fingerprint.
	maxText, maxCompared = 2000, 8 << 10
	// maxRead bounds the time that a huge list takes.
	maxRead = 64 << 10
)

// Result is what a text comes to. The zero value stands for an unknown one.
type Result struct {
	*Statement
	// TraceParent is the value of a traceparent in a comment, as sqlcommenter writes it, or empty.
	TraceParent string
}

// Normalizer has buffers that are used again. The zero value is ready.
type Normalizer struct {
	out []byte
	// open has the places in out of the brackets that are not closed yet.
	open []int
	reading
}

// reading is the part of a Normalizer that starts afresh with each text.
type reading struct {
	traceParent, firstConstant []byte
	// words counts those of the present statement.
	words int
	// maySet is set in a statement that begins with SET or ALTER, sets once that has said SET, and inValue after its = or TO.
	maySet, sets, inValue bool
}

// Normalize reads a whole text, or the start of one.
func (n *Normalizer) Normalize(text []byte, options sqlscan.Options, cache *Cache) Result {
	normalized := n.Text(text, options)
	result := Result{Statement: cache.statement(normalized), TraceParent: string(n.traceParent)}
	n.reading = reading{} // It refers to the text.
	return result
}

// Text returns the normalized text, which is valid until the next call.
func (n *Normalizer) Text(text []byte, options sqlscan.Options) []byte {
	n.out, n.open, n.reading = n.out[:0], n.open[:0], reading{}
	text = options.Encoding.Mask(text[:min(len(text), maxRead)])
	for len(text) > 0 && len(n.out) < maxCompared {
		kind, size := nextToken(text, options.BackslashEscapes)
		n.add(kind, text[:size])
		text = text[size:]
	}
	return bytes.TrimRight(n.out, " ;")
}

// FirstConstant returns the first one that Text has taken out, as it was written.
func (n *Normalizer) FirstConstant() []byte { return n.firstConstant }

func (n *Normalizer) add(kind tokenKind, token []byte) {
	switch kind {
	case comment:
		n.findTraceParent(token)
		n.addSpace()
	case space:
		n.addSpace()
	case constant:
		n.addConstant(token)
	case word:
		n.addWord(token)
	case symbol:
		n.addSymbol(token[0])
	}
}

func (n *Normalizer) addSpace() {
	if len(n.out) > 0 && n.out[len(n.out)-1] != ' ' {
		n.out = append(n.out, ' ')
	}
}

func (n *Normalizer) addConstant(token []byte) {
	// A sign belongs to the constant unless something comes before it to subtract from.
	if before, negative := bytes.CutSuffix(n.out, []byte("-")); negative {
		if last := bytes.TrimRight(before, " "); len(last) > 0 && strings.IndexByte("(,=<>[*/+", last[len(last)-1]) >= 0 {
			n.out = before
			token = []byte("-")
		}
	}
	if n.firstConstant == nil {
		n.firstConstant = token
	}
	n.out = append(n.out, '?')
}

func (n *Normalizer) addWord(token []byte) {
	if n.inValue {
		n.addConstant(token)
		return
	}
	n.out = append(n.out, token[:min(len(token), maxText)]...)
	if n.words == 0 {
		n.maySet = is(token, "set") || is(token, "alter")
	}
	n.words++
	if n.maySet {
		n.inValue = n.sets && is(token, "to")
		n.sets = n.sets || is(token, "set")
	}
}

func is(token []byte, keyword string) bool {
	return len(token) == len(keyword) && strings.EqualFold(proto.BorrowedText(token), keyword)
}

func (n *Normalizer) addSymbol(c byte) {
	switch c {
	case '=':
		n.inValue = n.sets
	case ';':
		n.words, n.maySet, n.sets, n.inValue = 0, false, false, false
	case '(', '[':
		n.open = append(n.open, len(n.out))
	case ')', ']':
		if last := len(n.open) - 1; last >= 0 {
			n.closeBracket(n.open[last], c)
			n.open = n.open[:last]
			return
		}
	}
	n.out = append(n.out, c)
}

// closeBracket shortens the list that has begun at start, or drops it if it repeats the row before.
func (n *Normalizer) closeBracket(start int, closing byte) {
	before, items := bytes.TrimRight(n.out[:start], " "), n.out[start+1:]
	if len(items) == 0 || len(bytes.Trim(items, "?$0123456789, ")) > 0 {
		n.out = append(n.out, closing)
		return
	}
	if endsInWord(before, "in") || endsInWord(before, "array") {
		n.out = append(n.out[:start+1], '?', closing)
		return
	}
	n.out = append(n.out, closing)
	if previous, follows := bytes.CutSuffix(before, []byte(",")); follows && endsInRow(previous, bytes.Count(items, []byte(","))) {
		n.out = previous
	}
}

func endsInWord(text []byte, keyword string) bool {
	start := len(text) - len(keyword)
	return start >= 0 && is(text[start:], keyword) && (start == 0 || !inWord(text[start-1]))
}

// endsInRow reports whether the text ends in VALUES and one row of constants, with so many commas.
func endsInRow(text []byte, commas int) bool {
	inside, closed := bytes.CutSuffix(bytes.TrimRight(text, " "), []byte(")"))
	outside := bytes.TrimRight(inside, "?$0123456789, ")
	before, opened := bytes.CutSuffix(outside, []byte("("))
	return closed && opened && bytes.Count(inside[len(outside):], []byte(",")) == commas && endsInWord(bytes.TrimRight(before, " "), "values")
}

func (n *Normalizer) findTraceParent(comment []byte) {
	const size = len("00-") + 32 + len("-") + 16 + len("-01")
	if _, value, found := bytes.Cut(comment, []byte("traceparent=")); found {
		value = bytes.TrimPrefix(value, []byte("'"))
		n.traceParent = value[:min(len(value), size)]
	}
}
