package netio

import (
	"errors"
	"os"
)

// Pacer keeps a queue of expensive steps from starving the sockets. Go looks for ready sockets only when no goroutine can
// run, or every 10 ms. So each step's token comes back through a pipe, which is seen only together with them.
type Pacer struct {
	tokens      chan struct{}
	read, write *os.File
}

// NewPacer lets so many steps begin for each look at the sockets. It runs until Close.
func NewPacer(steps int) (*Pacer, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &Pacer{tokens: make(chan struct{}, steps), read: read, write: write}
	for range steps {
		p.tokens <- struct{}{}
	}
	go p.refill()
	return p, nil
}

// Wait returns when the caller may take one expensive step.
func (p *Pacer) Wait() {
	<-p.tokens
	_, _ = p.write.Write([]byte{0}) // This fails only after Close, when nobody waits any more.
}

func (p *Pacer) refill() {
	defer close(p.tokens)
	used := make([]byte, cap(p.tokens))
	for {
		n, err := p.read.Read(used)
		if err != nil {
			return
		}
		for range n {
			p.tokens <- struct{}{}
		}
	}
}

// Close ends the pacing.
func (p *Pacer) Close() error { return errors.Join(p.read.Close(), p.write.Close()) }
