package diagnostics

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"pooler/internal/process/instance"
)

func TestAChainOfLockWaitsEndsAtItsRootAndADeadlockEndsAtAll(t *testing.T) {
	var rows [][]*string
	for line := range strings.FieldsSeq("lock,1,tuple,2 lock,2,transactionid,3 lock,4,relation,0 lock,5,tuple,6 lock,6,tuple,5 lock,7,tuple lock,x") {
		var row []*string
		for column := range strings.SplitSeq(line, ",") {
			row = append(row, &column)
		}
		rows = append(rows, row)
	}
	waits, _ := parseWaits(rows)
	for pid, want := range map[int]int{1: 3, 2: 3, 3: 3, 4: PreparedTransaction, 5: 6, 7: 7} {
		if root, blocked := waits.RootBlocker(pid); root != want || blocked != (want != pid) {
			t.Errorf("process %d: got %d, %v", pid, root, blocked)
		}
	}
	if got := waits.Session(1).WaitEvent; got != "Lock:tuple" {
		t.Errorf("got %q", got)
	}
}

func TestCallersShareOneQuestionAndNoneWaitsForASilentServer(t *testing.T) {
	q := questions[int]{pooler: &instance.Instance{Log: zap.NewNop(), Context: t.Context()}}
	var asked atomic.Int64
	silent := func(context.Context, Target) (int, error) {
		asked.Add(1)
		<-t.Context().Done()
		return 1, nil
	}
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if got := q.ask([]Target{{Server: "db"}}, silent)["db"]; got.AnsweredAt != 0 {
				t.Errorf("got %+v", got)
			}
		})
	}
	callers.Wait()
	if asked.Load() != 1 {
		t.Errorf("asked %d times", asked.Load())
	}
}
