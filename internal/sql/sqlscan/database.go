package sqlscan

// beginsDatabaseCommand reports whether the word DATABASE follows CREATE, ALTER or DROP.
func (s *Scanner) beginsDatabaseCommand(t token) bool {
	st := &s.stmt
	return t.sym == kwDatabase && st.prev == st.verb && st.prev2 == symNone && s.dialect == plainSQL &&
		(st.verb == kwCreate || st.verb == kwAlter || st.verb == kwInert)
}

// databaseCommand finds the database that the command needs to itself. The words are those after DATABASE.
func (s *Scanner) databaseCommand(w words) {
	is := func(i int, word string) bool { return i < len(w) && string(w[i].text) == word }
	var name []byte
	switch {
	case len(w) == 0:
	case s.stmt.verb == kwInert && is(0, "if") && is(1, "exists") && len(w) > 2:
		name = w[2].text
	case s.stmt.verb == kwInert, s.stmt.verb == kwAlter && (is(1, "rename") || is(1, "tablespace") || is(2, "tablespace")):
		name = w[0].text
	case s.stmt.verb == kwCreate:
		name = []byte("template1")
		for i := 1; i < len(w)-1; i++ {
			value := w[min(i+2, len(w)-1)]
			if w[i+1].sym != symEquals {
				value = w[i+1]
			}
			if is(i, "template") && value.sym != kwDefault {
				name = value.text
				break
			}
		}
	}
	if len(name) > 0 {
		s.addOp(OpNeedsDatabase, name, false)
	}
}
