//go:build amd64 || arm64

package netio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Each socket's bytes name it, so a write to a descriptor that was closed and reused would show.
func TestBatchedWritesKeepTheirOrderAndTheirSocket(t *testing.T) {
	batcher := eagerBatcher(t)
	var all sync.WaitGroup
	for sender := range 2 * maxBatch {
		all.Go(func() {
			for round := range 3 {
				ours, peer := socketPair(t, "unix")
				c, want := New(ours), new(bytes.Buffer)
				c.SendThrough(batcher)
				// A few send more than the socket holds before their peer reads, so that writes fall short.
				for i := range 20 + 1000*(sender%16/15) {
					piece := bytes.Repeat(fmt.Appendf(nil, "%d.%d.%d;", sender, round, i), 1+i%7*i%200)
					want.Write(piece)
					c.Send(piece)
					runtime.Gosched()
				}
				all.Go(func() { c.Close(hang) })
				if got, err := io.ReadAll(peer); err != nil || !bytes.Equal(got, want.Bytes()) {
					t.Errorf("sender %d: %d bytes of %d, and %v", sender, len(got), want.Len(), err)
				}
				peer.Close()
			}
		})
	}
	all.Wait()
}

func TestALoneSenderSeldomWaitsForABatch(t *testing.T) {
	batcher := eagerBatcher(t)
	batcher.credit = fullCredit
	ours, peer := socketPair(t, "unix")
	c := New(ours)
	c.SendThrough(batcher)
	const writes = 4 * trialInterval
	for range writes {
		c.Send([]byte("x"))
		_, err := io.ReadFull(peer, make([]byte, 1))
		must(t, err)
	}
	if direct := batcher.direct.Load(); direct < writes-2*fullCredit {
		t.Errorf("only %d writes went directly", direct)
	}
}

// Docker's default profile answers as this filter does.
func TestARefusedRingIsAnError(t *testing.T) {
	for _, call := range []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER} {
		result := make(chan error)
		go func() {
			runtime.LockOSThread() // The thread ends with the goroutine, and its filter with it.
			filter := []unix.SockFilter{
				{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
				{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
				{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(syscall.EPERM)},
				{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
			}
			program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
			err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
			if _, _, errno := syscall.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); err != nil || errno != 0 {
				result <- errors.ErrUnsupported
				return
			}
			_, err = StartBatcher(t.Context())
			result <- err
		}()
		if err := <-result; errors.Is(err, errors.ErrUnsupported) {
			t.Skip("this machine allows no seccomp filter")
		} else if err == nil {
			t.Errorf("a batcher has started without system call %d", call)
		}
	}
}
