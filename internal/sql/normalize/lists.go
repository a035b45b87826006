package normalize

import "bytes"

// closeBracket shortens the list that has begun at start, or drops it if it repeats the row before.
func (n *Normalizer) closeBracket(start int, closing byte) {
	before, items := bytes.TrimRight(n.out[:start], " "), n.out[start+1:]
	if !onlyConstants(items) {
		n.out = append(n.out, closing)
		return
	}
	if takesList(before) {
		n.out = append(n.out[:start+1], '?', closing)
		return
	}
	n.out = append(n.out, closing)
	if previous, follows := bytes.CutSuffix(before, []byte(",")); follows && endsInRow(previous, bytes.Count(items, []byte(","))) {
		n.out = previous
	}
}

// shortenLongList keeps a list from filling all that is compared before its bracket closes.
func (n *Normalizer) shortenLongList() {
	const long = 256
	if len(n.open) == 0 {
		return
	}
	start := n.open[len(n.open)-1]
	if len(n.out)-start > long && takesList(bytes.TrimRight(n.out[:start], " ")) && onlyConstants(n.out[start+1:]) {
		n.out = append(n.out[:start+1], '?')
	}
}

// constantBytes are all that a list of constants and parameters has, once it is normalized.
const constantBytes = "?$0123456789, "

func onlyConstants(items []byte) bool {
	return len(items) > 0 && len(bytes.Trim(items, constantBytes)) == 0
}

func takesList(before []byte) bool { return endsInWord(before, "in") || endsInWord(before, "array") }

func endsInWord(text []byte, keyword string) bool {
	start := len(text) - len(keyword)
	return start >= 0 && is(text[start:], keyword) && (start == 0 || !inWord(text[start-1]))
}

// endsInRow reports whether the text ends in VALUES and one row of constants, with so many commas.
func endsInRow(text []byte, commas int) bool {
	inside, closed := bytes.CutSuffix(bytes.TrimRight(text, " "), []byte(")"))
	outside := bytes.TrimRight(inside, constantBytes)
	before, opened := bytes.CutSuffix(outside, []byte("("))
	return closed && opened && bytes.Count(inside[len(outside):], []byte(",")) == commas && endsInWord(bytes.TrimRight(before, " "), "values")
}
