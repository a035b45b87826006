package takeover

import "pooler/internal/pool"

// Share divides one pool's size between the two processes. The old one decides, and a place passes from one to the
// other only after its holder has shown that it no longer uses it.
type Share struct {
	granted int  // the new process's cap, as last sent
	known   bool // it has been sent one

	ours, theirs peak
}

// peak follows demand up at once and down slowly, since each place that changes hands costs a login.
type peak struct{ value, age int }

func (p *peak) follow(demand int) int {
	const rounds = 100
	p.age++
	if demand >= p.value || demand == 0 || p.age > rounds {
		*p = peak{value: demand}
	}
	return p.value
}

// Next returns the old process's cap and the new one's. theirs must have been reported under the previous grant. ours
// is read with the old cap in force, which is limit. With one free place and demand on both sides, ourTurn decides.
func (s *Share) Next(ours Usage, limit int, theirs Usage, ourTurn bool) (ourCap, theirCap int) {
	size := theirs.Size
	if size == 0 {
		size = ours.Size
	}
	if size == 0 {
		return Unlimited, Unlimited
	}
	return s.NextWithin(size, ours, limit, theirs, ourTurn)
}

// NextWithin is Next for so many places, which may be none.
func (s *Share) NextWithin(size int, ours Usage, limit int, theirs Usage, ourTurn bool) (ourCap, theirCap int) {
	ours.Demand, theirs.Demand = s.ours.follow(ours.Demand), s.theirs.follow(theirs.Demand)
	theyHold := size
	if s.known {
		theyHold = max(s.granted, theirs.Open)
	}
	wanted := min(size, ours.Kept+divide(max(0, size-ours.Kept-theirs.Kept), ours.Demand-ours.Kept, theirs.Demand-theirs.Kept, ourTurn))
	ourCap = max(0, min(wanted, max(size-theyHold, min(limit, ours.Open))))
	s.granted, s.known = max(0, size-max(wanted, limit, ours.Open)), true
	return ourCap, s.granted
}

// divide returns the old process's part of the places that can change hands.
func divide(places, ourDemand, theirDemand int, ourTurn bool) int {
	if places == 1 && ourDemand > 0 && (ourTurn || theirDemand <= 0) {
		return 1
	}
	return max(0, min(ourDemand, max(places/2, places-max(theirDemand, 1))))
}

// Unlimited is the cap of a pool that has no size.
const Unlimited = pool.Uncapped
