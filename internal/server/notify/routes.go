package notify

// routes says who gets each channel that the connection listens to.
type routes struct {
	subscribers map[string]map[*subscriber]struct{}
	unused      map[string]struct{} // These channels are open, but have no subscriber.

	batch      []Notification // The batch has not been delivered yet.
	recipients []*subscriber
	scratch    []Notification
}

func newRoutes() routes {
	return routes{subscribers: map[string]map[*subscriber]struct{}{}, unused: map[string]struct{}{}}
}

func (r *routes) isOpen(channel string) bool { return r.subscribers[channel] != nil }

func (r *routes) open(channel string) {
	r.subscribers[channel], r.unused[channel] = map[*subscriber]struct{}{}, struct{}{}
}

func (r *routes) close(channel string) {
	delete(r.subscribers, channel)
	delete(r.unused, channel)
}

// assign replaces sub's channels with others, which must be open.
func (r *routes) assign(sub *subscriber, channels []string) {
	for _, channel := range without(sub.channels, channels) {
		delete(r.subscribers[channel], sub)
		if len(r.subscribers[channel]) == 0 {
			r.unused[channel] = struct{}{}
		}
	}
	for _, channel := range without(channels, sub.channels) {
		r.subscribers[channel][sub] = struct{}{}
		delete(r.unused, channel)
	}
	sub.channels = channels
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
	for sub := range r.subscribers[n.Channel] {
		if len(sub.pending) == 0 {
			r.recipients = append(r.recipients, sub)
		}
		sub.pending = append(sub.pending, uint8(len(r.batch)))
	}
	r.batch = append(r.batch, n)
}

func (r *routes) deliver() {
	for _, sub := range r.recipients {
		r.scratch = r.scratch[:0]
		for _, i := range sub.pending {
			r.scratch = append(r.scratch, r.batch[i])
		}
		sub.pending = sub.pending[:0]
		if !sub.gone() {
			sub.listener.Notify(r.scratch)
		}
	}
	clear(r.batch)
	clear(r.recipients)
	r.batch, r.recipients = r.batch[:0], r.recipients[:0]
}
