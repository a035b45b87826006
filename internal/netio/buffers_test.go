package netio

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestSpoolCopiesOnlyWhatIsLeftOver(t *testing.T) {
	var s Spool
	data := []byte("abcd")
	joined := s.Join(data)
	if &joined[0] != &data[0] {
		t.Error("an empty Spool copied")
	}
	s.Keep(joined[2:])
	clear(data)
	if got := s.Join([]byte("ef")); string(got) != "cdef" {
		t.Errorf("got %q", got)
	}
	s.Keep(nil)
	if s.Len() != 0 || s.buffer != nil {
		t.Error("an empty Spool holds memory")
	}
}

// Several Spools take turns, so that a buffer given back too early shows as another's bytes.
func TestSpoolsAgreeWithPlainSlices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := []int{0, 1, 100, smallSize - 1, smallSize, smallSize + 1, readSize, readSize + 1}
	source := noise(2 * readSize)
	var spools [3]Spool
	var models [3][]byte
	for step := range 2000 {
		i := random.IntN(len(spools))
		s, data := &spools[i], source[step:][:sizes[random.IntN(len(sizes))]]
		models[i] = append(models[i], data...)
		switch random.IntN(5) {
		case 0:
			s.Reset()
			models[i] = nil
		case 1:
			s.Append(data)
		default:
			joined := s.Join(data)
			if !bytes.Equal(joined, models[i]) {
				t.Fatalf("step %d: Join differs", step)
			}
			used := random.IntN(len(joined) + 1)
			s.Keep(joined[used:])
			models[i] = models[i][used:]
		}
		if s.Len() != len(models[i]) || !bytes.Equal(s.Bytes(), models[i]) {
			t.Fatalf("step %d: the %d bytes held are not the %d expected", step, s.Len(), len(models[i]))
		}
	}
}

func TestSpoolDoesNotGrowWithBytesAlreadyUsed(t *testing.T) {
	var s Spool
	data := noise(100)
	for range 10_000 {
		joined := s.Join(data)
		s.Keep(joined[len(joined)-1:])
	}
	if cap(s.buffer) > smallSize {
		t.Errorf("%d bytes of memory hold %d", cap(s.buffer), s.Len())
	}
}

func TestAQueuedRequestHoldsLittleMoreThanItsSize(t *testing.T) {
	for _, size := range []int{2049, 2500, 9000, 70_000, 200_000} {
		var s Spool
		s.Keep(make([]byte, size))
		if cap(s.buffer) >= 2*size {
			t.Errorf("%d bytes hold %d", size, cap(s.buffer))
		}
		s.Reset()
	}
}
