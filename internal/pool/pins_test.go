package pool

import (
	"testing"

	"go.uber.org/zap"
)

// lend returns a slot as its holder has it, with no backend behind it.
func lend(p *Pool) *Slot { return &Slot{pool: p, state: active} }

func pinAll(p *Pool) (pinned []*Slot) {
	for s := lend(p); s.Pin(nil); s = lend(p) {
		pinned = append(pinned, s)
	}
	return pinned
}

func newPinPools(t *testing.T, count int, limits Limits) (pools []*Pool) {
	m := NewManager(zap.NewNop())
	t.Cleanup(m.Close)
	for range count {
		pools = append(pools, m.NewPool(limits, nil))
	}
	return pools
}

func TestPinsTakeThreeQuartersOfWhatThePoolCanHave(t *testing.T) {
	for _, test := range []struct {
		limits Limits
		budget int
		want   []int
	}{
		{Limits{Size: 1}, 100, []int{1}},
		{Limits{Size: 2}, 100, []int{1}},
		{Limits{Size: 3}, 100, []int{2}},
		{Limits{Size: 4}, 100, []int{3}},
		{Limits{Size: 20}, 100, []int{15}},
		{Limits{Size: 20}, 8, []int{6, 1, 0}},
		{Limits{Database: Quota{"db", 8}}, 100, []int{6, 1, 0}},
		{Limits{Size: 4, User: Quota{"ann", 20}}, 100, []int{3, 3, 3}},
	} {
		test.limits.MaxPinned, test.limits.Budget = MostOfPool, [budgetQuotas]string{"server"}
		for i, p := range newPinPools(t, len(test.want), test.limits) {
			p.SetBudget([budgetQuotas]int{test.budget, unlimited, unlimited})
			if got := len(pinAll(p)); got != test.want[i] {
				t.Errorf("%+v: pool %d has %d pins", test, i, got)
			}
		}
	}
}

func TestPinWaitersAreServedInOrder(t *testing.T) {
	p := newPinPools(t, 1, Limits{Size: 2, MaxPinned: MostOfPool})[0]
	holder := pinAll(p)[0]
	woken := make(chan int, 2)
	var tickets [2]PinTicket
	for i := range tickets {
		tickets[i] = PinTicket{Wake: func() { woken <- i }, Since: Now()}
		p.AwaitPin(&tickets[i], false)
	}
	for i := range tickets {
		holder.Unpin()
		if got := <-woken; got != i {
			t.Fatalf("waiter %d was woken in place of %d", got, i)
		}
		holder = lend(p)
		if lend(p).Pin(nil) || i == 0 && lend(p).Pin(&tickets[1]) || !holder.Pin(&tickets[i]) {
			t.Fatalf("the pin has not gone to waiter %d", i)
		}
	}
}

func TestAPinWaiterThatHoldsABackendOvertakesOneThatNeedsIt(t *testing.T) {
	p := newPinPools(t, 1, Limits{Size: 2, MaxPinned: MostOfPool})[0]
	first, inTransaction := PinTicket{Wake: func() {}}, PinTicket{Wake: func() {}, Since: Now() - overtakeDelay}
	p.AwaitPin(&first, false)
	p.AwaitPin(&inTransaction, true)
	if !lend(p).Pin(&inTransaction) || lend(p).Pin(&first) {
		t.Error("the one pin has not gone to the transaction")
	}
}
