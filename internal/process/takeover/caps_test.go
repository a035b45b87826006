package takeover

import (
	"math/rand/v2"
	"testing"
)

// process is one of a line of processes, each taken over by the next.
type process struct {
	side
	caps caps
	// report is the next process's latest, and sent has the caps that are on their way to it.
	report map[Pool]Usage
	sent   map[Pool]int
}

func (p *process) usage() map[Pool]Usage { return map[Pool]Usage{{}: p.Usage} }

func newProcess(size, open int) *process {
	p := &process{side: side{Usage: Usage{Size: size, Open: open}}}
	p.caps.set = func(capOf func(database, user string) int) { p.limit = capOf("", "") }
	return p
}

func TestALineOfProcessesNeverPassesTheSizeAndServesTheNewest(t *testing.T) {
	const phases, steps = 4, 4000
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.IntN(9)
		line := []*process{newProcess(size, random.IntN(size+1))}
		for range phases {
			last, newest := line[len(line)-1], newProcess(size, 0)
			newest.caps.closeAll()
			last.caps.beginSharing(last.usage())
			line = append(line, newest)
			kept := 0
			for _, p := range line {
				p.changeDemand(random)
				kept += p.Kept
			}
			newest.Demand = size
			served := false
			for step := range steps {
				i := random.IntN(len(line) - 1)
				if source, target := line[i], line[i+1]; source.sent == nil {
					source.sent = source.caps.divide(source.usage(), source.report, step/(150+47*i)%2 == 0)
				} else {
					target.caps.follow(source.sent)
					source.report, source.sent = target.caps.withNewer(target.usage()), nil
				}
				open := 0
				for _, p := range line {
					p.step(random)
					open += p.Open
				}
				if open > size {
					t.Fatalf("seed %d: %d processes have %d connections in a pool of %d", seed, len(line), open, size)
				}
				served = served || min(newest.Open, newest.limit) > 0
			}
			if kept < size && !served {
				t.Fatalf("seed %d: the newest of %d processes starves", seed, len(line))
			}
		}
	}
}
