package queue

import "container/heap"

// candidates has the applications that have a waiter and are below their maximum.
type candidates struct {
	// running has those that hold a backend. Their order changes with time, but there is at most one for each backend.
	running []*application
	// resting is a heap of the others.
	resting []*application
}

func (c *candidates) add(a *application) {
	if a.running == 0 {
		heap.Push((*applicationHeap)(&c.resting), a)
		a.listedIn = &c.resting
		return
	}
	a.listedIn, a.index = &c.running, len(c.running)
	c.running = append(c.running, a)
}

func (c *candidates) remove(a *application) {
	switch a.listedIn {
	case &c.resting:
		heap.Remove((*applicationHeap)(&c.resting), a.index)
	case &c.running:
		list := (*applicationHeap)(&c.running)
		list.Swap(a.index, list.Len()-1)
		list.Pop()
	}
	a.listedIn = nil
}

// applicationHeap is a heap.Interface.
type applicationHeap []*application

func (h *applicationHeap) Len() int           { return len(*h) }
func (h *applicationHeap) Less(i, j int) bool { return (*h)[i].goesBefore((*h)[j]) }

func (h *applicationHeap) Swap(i, j int) {
	list := *h
	list[i], list[j] = list[j], list[i]
	list[i].index = i
	list[j].index = j
}

func (h *applicationHeap) Push(item any) {
	a := item.(*application)
	a.index = len(*h)
	*h = append(*h, a)
}

func (h *applicationHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return a
}
