package pool

// node is embedded in whatever a list holds, so that linking never allocates.
type node[T any] struct {
	older, newer *node[T]
	item         *T
}

// list keeps items in the order in which they were pushed.
type list[T any] struct {
	oldest, newest *node[T]
	len            int
}

func (l *list[T]) push(n *node[T], item *T) { l.insertAfter(l.newest, n, item) }

// insertAfter takes nil for the start of the list.
func (l *list[T]) insertAfter(older, n *node[T], item *T) {
	*n = node[T]{older: older, item: item}
	if older == nil {
		n.newer, l.oldest = l.oldest, n
	} else {
		n.newer, older.newer = older.newer, n
	}
	if n.newer == nil {
		l.newest = n
	} else {
		n.newer.older = n
	}
	l.len++
}

func (l *list[T]) remove(n *node[T]) {
	if n.older == nil {
		l.oldest = n.newer
	} else {
		n.older.newer = n.newer
	}
	if n.newer == nil {
		l.newest = n.older
	} else {
		n.newer.older = n.older
	}
	*n = node[T]{}
	l.len--
}
