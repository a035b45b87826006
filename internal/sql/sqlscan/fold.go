package sqlscan

import (
	"bytes"
	"strconv"

	"pooler/internal/proto"
)

// fold does constant folding on one argument, token by token, if it is a concatenation of constants and parameters.
type fold struct {
	value []byte // value is the text so far, with parameters between paramMarks.
	foldState
}

type foldState struct {
	failed   bool
	complete bool   // complete means that the tokens so far end with an operand.
	inType   bool   // inType is set after :: or AS.
	prev     symbol // prev is the last token.
	depth    int
	concats  uint64 // concats has a bit for each open parenthesis, set if it belongs to concat.
	tokens   int
}

func (f *fold) clear() { f.value, f.foldState = f.value[:0], foldState{} }

func (f *fold) known() bool { return f.complete && !f.failed }

// ends reports whether t ends the argument.
func (f *fold) ends(t token) bool { return f.depth == 0 && (t.sym == symComma || t.sym == symClose) }

func (f *fold) add(t token) {
	f.failed = f.failed || !f.accepts(t) || len(f.value) > maxLiteral || f.depth >= 64
	switch t.sym {
	case symOpen:
		f.depth++
	case symClose:
		f.depth--
	}
	f.prev = t.sym
	f.tokens++
}

func (f *fold) accepts(t token) bool {
	complete := f.complete
	if f.inType {
		// Only types that keep the text: 'abc'::char is 'a'.
		switch t.sym {
		case idCatalog, symDot, idType, idName:
			f.complete = t.sym != symDot && t.sym != idCatalog && !equalFold(t.text, "character")
			return true
		}
		f.inType = false
	}
	f.complete = false
	switch t.sym {
	case symString, symNumber, kwBoolean:
		f.complete = true
		if t.sym == kwBoolean {
			f.value = asciiSafe.appendLower(f.value, t.text)
		} else {
			f.value = append(f.value, t.text...)
		}
		cut := t.sym == symNumber && len(t.text) > proto.MaxName
		return !complete && !cut && !bytes.Contains(t.text, []byte(paramMark))
	case symParam:
		n, err := strconv.ParseUint(string(t.text), 10, 16)
		f.value = append(strconv.AppendUint(append(f.value, paramMark...), n, 10), paramMark...)
		f.complete = true
		return !complete && err == nil && n > 0
	case symMinus:
		f.value = append(f.value, '-')
		return f.tokens == 0
	case symOpen:
		f.concats <<= 1
		if f.prev == idConcat {
			f.concats |= 1
		}
		return !complete
	case symClose:
		f.concats >>= 1
		f.complete = true
		return complete
	case symComma:
		return complete && f.concats&1 != 0
	case symConcat:
		return complete
	case symCast, kwAs:
		f.inType = true
		return complete
	case symDot:
		return f.prev == idCatalog
	case idCatalog, idConcat, kwCast, idType:
		// As a column, each of these fails at the next token, which finds no operand.
		return !complete
	}
	return false
}

// constant returns the value, if it is known and has no parameter.
func (f *fold) constant() ([]byte, bool) {
	return f.value, f.known() && !bytes.Contains(f.value, []byte(paramMark))
}

// param returns the digits of the parameter, if the argument is just that.
func (f *fold) param() []byte {
	if n := len(f.value); f.known() && bytes.Count(f.value, []byte(paramMark)) == 2 && f.value[0] == 0 && f.value[n-1] == 0 {
		return f.value[1 : n-1]
	}
	return nil
}
