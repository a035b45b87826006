package classify

import (
	"bytes"
	"strings"

	"pooler/internal/proto"
)

// Control is a command that begins or ends a transaction block. The zero value stands for any other.
type Control struct {
	// Tag is the command tag of its success.
	Tag string
	// Modes has those of a BEGIN.
	Modes Modes
}

// Begins reports whether the command is BEGIN or START TRANSACTION.
func (c Control) Begins() bool { return c.Tag == "BEGIN" || c.Tag == "START TRANSACTION" }

// Modes is a set of transaction modes, with a bit for each of modeNames.
type Modes uint8

func modeNames() [8]string {
	return [...]string{
		"isolation level serializable", "isolation level repeatable read", "isolation level read committed", "isolation level read uncommitted",
		"read write", "read only", "deferrable", "not deferrable",
	}
}

const (
	serializable Modes = 1 << 0
	readWrite    Modes = 1 << 4
	readOnly     Modes = 1 << 5
)

// rivals returns the modes that set the same thing as this one.
func (m Modes) rivals() Modes {
	for _, group := range [...]Modes{0x0f, 0x30} {
		if m&group != 0 {
			return group
		}
	}
	return 0xc0
}

// NeedPrimary reports whether a standby refuses the modes.
func (m Modes) NeedPrimary() bool { return m&(serializable|readWrite) != 0 }

// ReadOnly reports whether a transaction with the modes is, given default_transaction_read_only.
func (m Modes) ReadOnly(byDefault bool) bool { return m&readOnly != 0 || byDefault && m&readWrite == 0 }

// Isolation returns the level among the modes as a setting spells it, or "".
func (m Modes) Isolation() string {
	for i, name := range modeNames() {
		if level, isLevel := strings.CutPrefix(name, "isolation level "); isLevel && m&(1<<i) != 0 {
			return level
		}
	}
	return ""
}

// BeginSQL returns a BEGIN with the modes.
func (m Modes) BeginSQL() string {
	sql := "BEGIN"
	for i, name := range modeNames() {
		if m&(1<<i) != 0 {
			sql += " " + strings.ToUpper(name)
		}
	}
	return sql
}

// words is the rest of a text that has only keywords.
type words []byte

const space = " \t\r\n"

// take passes over a phrase in lower case, if it comes next.
func (w *words) take(phrase string) bool {
	rest := []byte(*w)
	for word := range strings.SplitSeq(phrase, " ") {
		rest = bytes.TrimLeft(rest, space)
		end := bytes.IndexAny(rest, space+",;")
		if end < 0 {
			end = len(rest)
		}
		if end != len(word) || !strings.EqualFold(proto.BorrowedText(rest[:end]), word) {
			return false
		}
		rest = rest[end:]
	}
	*w = rest
	return true
}

func (w words) atEnd() bool { return len(bytes.TrimLeft(w, space+";")) == 0 }

// ReadControl knows only the plain spellings, with no comment, no AND CHAIN and no mode given twice.
func ReadControl(text []byte) (c Control) {
	const longest = 100
	if len(text) > longest || !MayBeControl(text) {
		return Control{}
	}
	w := words(text)
	switch {
	case w.take("begin"):
		c.Tag = "BEGIN"
	case w.take("start transaction"):
		c.Tag = "START TRANSACTION"
	case w.take("commit"), w.take("end"):
		c.Tag = "COMMIT"
	case w.take("rollback"), w.take("abort"):
		c.Tag = "ROLLBACK"
	default:
		return Control{}
	}
	if c.Tag != "START TRANSACTION" && !w.take("work") {
		w.take("transaction")
	}
	for !w.atEnd() {
		if c.Modes != 0 {
			w = bytes.TrimPrefix(bytes.TrimLeft(w, space), []byte(","))
		}
		mode := w.takeMode()
		if mode == 0 || c.Modes&mode.rivals() != 0 || !c.Begins() {
			return Control{}
		}
		c.Modes |= mode
	}
	return c
}

func (w *words) takeMode() Modes {
	for i, name := range modeNames() {
		if w.take(name) {
			return 1 << i
		}
	}
	return 0
}

// MayBeControl is a quick look at the first two letters, which rules most texts out.
func MayBeControl(text []byte) bool {
	if len(text) < 2 {
		return false
	}
	switch [2]byte{text[0] | 0x20, text[1] | 0x20} {
	case [2]byte{'b', 'e'}, [2]byte{'s', 't'}, [2]byte{'c', 'o'}, [2]byte{'e', 'n'}, [2]byte{'r', 'o'}, [2]byte{'a', 'b'}:
		return true
	}
	return text[0] <= ' '
}
