package sqlscan

import "bytes"

func (s *Scanner) set(w words) {
	local := false
	known := s.setForm(w, local)
	// LOCAL and SESSION are tried as names first: SET local.x = 1 is a custom setting.
	if !known && (w.at(0) == kwLocal || w.at(0) == kwSession) {
		local = w.at(0) == kwLocal
		known = s.setForm(w[1:], local)
	}
	if !known {
		s.changeUnknown(local)
	}
}

// setForm reports whether w is one of the forms that follow SET [LOCAL | SESSION].
func (s *Scanner) setForm(w words, local bool) bool {
	if n := w.dotted(); n > 0 && (w.at(n) == kwTo || w.at(n) == symEquals || w.at(n) == kwFrom) {
		s.change(s.settingName(w[:n]), local, w.at(n+1) == kwDefault)
		return true
	}
	if w.at(1) == symDot {
		return false
	}
	switch first := w.at(0); {
	case first == kwTransaction, first == kwConstraints:
	case first == kwSession && w.at(1) == kwCharacteristics && w.at(2) == kwAs:
		s.setCharacteristics(w, local)
	default:
		name, n := specialName(w)
		if n == 0 {
			return false
		}
		value := w.at(n)
		s.change(s.fixedName(name), local,
			value == kwDefault || first == kwTime && value == kwLocal || first == kwNames && value == symNone)
	}
	return true
}

// specialName returns the setting that SQL has its own spelling for, and the length of that spelling.
func specialName(w words) (string, int) {
	switch first := w.at(0); {
	case first == kwTime && len(w) > 1:
		return "timezone", 2
	case first == kwSession && w.at(1) == kwAuthorization:
		return "session_authorization", 2
	case first == kwXML && len(w) > 1:
		return "xmloption", 2
	case first == kwNames:
		return "client_encoding", 1
	case first == kwSchema:
		return "search_path", 1
	case first == kwRole:
		return "role", 1
	}
	return "", 0
}

func (s *Scanner) setCharacteristics(w words, local bool) {
	// Modes that are computed, or past the end of the head, can be any of the three.
	hidden := len(w) == maxHead || s.dialect == dynamicSQL
	for _, mode := range [...]keyword{
		{"default_transaction_isolation", kwIsolation},
		{"default_transaction_read_only", kwOnly},
		{"default_transaction_deferrable", kwDeferrable},
	} {
		for _, t := range w {
			if hidden || t.sym == mode.sym {
				s.change(s.fixedName(mode.text), local, false)
				break
			}
		}
	}
}

func (s *Scanner) reset(w words) {
	name, n := specialName(w)
	switch {
	case w.at(0) == kwAll:
		s.found.flags |= listedSetting
		s.addOp(OpResetAll, nil, false)
	case len(w) > 0 && w.dotted() == len(w):
		s.change(s.settingName(w), false, true)
	case n == len(w) && n > 0:
		s.change(s.fixedName(name), false, true)
	case w.at(0) == kwTransaction && w.at(1) == kwIsolation:
	default:
		s.changeUnknown(false)
	}
}

// settingName joins a dotted name. Settings ignore case even in quotes.
func (s *Scanner) settingName(w words) []byte {
	s.scratch = s.scratch[:0]
	for _, t := range w {
		if t.sym == symDot {
			s.scratch = append(s.scratch, '.')
		}
		s.scratch = s.opts.Encoding.appendLower(s.scratch, t.text)
	}
	return s.scratch
}

func (s *Scanner) fixedName(name string) []byte {
	s.scratch = append(s.scratch[:0], name...)
	return s.scratch
}

// change records a SET or RESET statement.
func (s *Scanner) change(name []byte, local, toDefault bool) {
	if s.hasPlaceholder(name) || bytes.Contains(name, []byte(paramMark)) {
		s.changeUnknown(local)
		return
	}
	s.recordSetting(name, local, nil)
	if toDefault {
		s.addOp(OpReset, name, local)
	}
}

func (s *Scanner) changeUnknown(local bool) {
	if local {
		s.found.flags |= AltersParsing
	} else {
		s.found.flags |= unknownSetting
	}
}

// recordSetting takes a folded lower-case name, and the digits of the parameter that says whether it is local.
func (s *Scanner) recordSetting(name []byte, local bool, localParam []byte) {
	if mayAlterParsing(name) {
		s.found.flags |= AltersParsing
	}
	if !local {
		s.key = append(append(append(s.key[:0], localParam...), ':'), name...)
		s.found.addSetting(s.key)
	}
}

func mayAlterParsing(name []byte) bool {
	if bytes.Contains(name, []byte(paramMark)) {
		return !bytes.Contains(name, []byte(".")) // a dot makes it a custom setting
	}
	switch string(name) {
	case "search_path", "role", "session_authorization", "timezone", "datestyle", "intervalstyle", "client_encoding",
		"standard_conforming_strings":
		return true
	}
	return false
}
