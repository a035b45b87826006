package session

// resetsAlways reports whether the transaction that has just ended is to be followed by the reset query.
func (s *Session) resetsAlways() bool {
	b := s.backend
	return s.options.ResetAlways && s.options.ResetQuery != "" && !s.linkedForLife() && b.touched && b.pinnedIn == nil
}

func (s *Session) reset(plan *Plan) {
	b := s.backend
	s.phase, b.wasReset, b.uncertain = resetting, true, true
	b.query(s.options.ResetQuery, plan)
}

// endReset reports whether the backend must be settled for this session again. A client that stays keeps what is
// carried for it.
func (s *Session) endReset() (again bool) {
	b, kept := s.backend, s.settings
	s.adoptReported()
	if s.left {
		return true
	}
	s.settings, s.phase = kept, serving
	b.used, b.touched, b.wasReset, b.lingering = true, false, false, false
	return s.stalled
}
