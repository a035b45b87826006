package notify

// routes says who gets each channel that the connection listens to.
type routes struct {
	members  map[string]map[*member]struct{}
	unwanted map[string]struct{} // open, but with no member

	batch      []Notification // not yet delivered
	recipients []*member
	scratch    []Notification
}

func newRoutes() routes {
	return routes{members: map[string]map[*member]struct{}{}, unwanted: map[string]struct{}{}}
}

func (r *routes) isOpen(channel string) bool { return r.members[channel] != nil }

func (r *routes) open(channel string) {
	r.members[channel], r.unwanted[channel] = map[*member]struct{}{}, struct{}{}
}

func (r *routes) close(channel string) {
	delete(r.members, channel)
	delete(r.unwanted, channel)
}

// assign replaces m's channels with others, which must be open.
func (r *routes) assign(m *member, channels []string) {
	for _, channel := range without(m.channels, channels) {
		delete(r.members[channel], m)
		if len(r.members[channel]) == 0 {
			r.unwanted[channel] = struct{}{}
		}
	}
	for _, channel := range without(channels, m.channels) {
		r.members[channel][m] = struct{}{}
		delete(r.unwanted, channel)
	}
	m.channels = channels
}

// without subtracts one sorted list from another, so that a LISTEN touches only the routes that it changes.
func without(channels, others []string) (rest []string) {
	for len(channels) > 0 {
		switch {
		case len(others) > 0 && others[0] == channels[0]:
			channels, others = channels[1:], others[1:]
		case len(others) > 0 && others[0] < channels[0]:
			others = others[1:]
		default:
			rest, channels = append(rest, channels[0]), channels[1:]
		}
	}
	return rest
}

// add may be called maxBatch times between two calls of deliver.
func (r *routes) add(n Notification) {
	for m := range r.members[n.Channel] {
		if len(m.due) == 0 {
			r.recipients = append(r.recipients, m)
		}
		m.due = append(m.due, uint8(len(r.batch)))
	}
	r.batch = append(r.batch, n)
}

func (r *routes) deliver() {
	for _, m := range r.recipients {
		r.scratch = r.scratch[:0]
		for _, i := range m.due {
			r.scratch = append(r.scratch, r.batch[i])
		}
		m.due = m.due[:0]
		if !m.gone() {
			m.listener.Notify(r.scratch)
		}
	}
	clear(r.batch)
	clear(r.recipients)
	r.batch, r.recipients = r.batch[:0], r.recipients[:0]
}
