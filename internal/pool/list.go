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

func (l *list[T]) push(n *node[T], item *T) {
	*n = node[T]{older: l.newest, item: item}
	if l.newest == nil {
		l.oldest = n
	} else {
		l.newest.newer = n
	}
	l.newest = n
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
