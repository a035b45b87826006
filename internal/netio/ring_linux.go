//go:build linux && (amd64 || arm64)

package netio

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The numbers and layouts here are those of the kernel's io_uring.h.
const (
	opSend          = 26
	enterGetEvents  = 1
	featureOneMap   = 1 << 0
	featureFastPoll = 1 << 5 // It came with Linux 5.7, just after opSend.
	entriesOffset   = 0x10000000
)

type ringParameters struct {
	submissionCount, completionCount, _, _, _, features uint32
	_                                                   [4]uint32
	submissions                                         struct {
		head, tail, mask, _, _, _, array uint32
		_                                [3]uint32
	}
	completions struct {
		head, tail, mask, _, _, entries uint32
		_                               [4]uint32
	}
}

type submission struct {
	opcode        uint8
	_             [3]uint8
	fd            int32
	_, address    uint64
	length, flags uint32
	userData      uint64
	_             [3]uint64
}

type completion struct {
	userData uint64
	result   int32
	_        uint32
}

// ring is an io_uring that only sends, and is empty between two calls. One goroutine at a time may use it.
type ring struct {
	fd                                         uintptr
	queues, entries                            []byte
	submitHead, submitTail, doneHead, doneTail *atomic.Uint32
	submissions                                []submission
	completions                                []completion
}

func newRing() (_ *ring, err error) {
	var p ringParameters
	fd, _, errno := syscall.Syscall(unix.SYS_IO_URING_SETUP, maxBatch, uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: fd}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if needed := uint32(featureOneMap | featureFastPoll); p.features&needed != needed {
		return nil, errors.New("the kernel is older than 5.7")
	}
	const access, flags = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_SHARED | unix.MAP_POPULATE
	size := max(p.submissions.array+4*p.submissionCount, p.completions.entries+uint32(unsafe.Sizeof(completion{}))*p.completionCount)
	r.queues, err = unix.Mmap(int(fd), 0, int(size), access, flags)
	if err == nil {
		r.entries, err = unix.Mmap(int(fd), entriesOffset, int(unsafe.Sizeof(submission{}))*int(p.submissionCount), access, flags)
	}
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r.queues[offset])) }
	r.submitHead, r.submitTail = word(p.submissions.head), word(p.submissions.tail)
	r.doneHead, r.doneTail = word(p.completions.head), word(p.completions.tail)
	r.submissions = unsafe.Slice((*submission)(unsafe.Pointer(&r.entries[0])), p.submissionCount)
	r.completions = unsafe.Slice((*completion)(unsafe.Pointer(&r.queues[p.completions.entries])), p.completionCount)
	for i := range p.submissionCount {
		word(p.submissions.array + 4*i).Store(i)
	}
	return r, r.try()
}

// try sends a byte, because a sandbox may allow the set-up and refuse the use.
func (r *ring) try() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	trial := []batchedWrite{{socket: socket{fd: uintptr(pair[0])}, data: r.queues[:1]}}
	if r.send(trial); trial[0].sent != 1 {
		return errors.New("io_uring_enter cannot send")
	}
	return nil
}

// send makes at most maxBatch writes in one system call, and fills in what each socket took. None blocks, so the kernel
// has finished with them all on return. Their data must be on the heap, where it does not move.
func (r *ring) send(writes []batchedWrite) {
	first := r.submitTail.Load()
	for i, w := range writes {
		r.submissions[(first+uint32(i))%uint32(len(r.submissions))] = submission{
			opcode: opSend, fd: int32(w.socket.fd), address: uint64(uintptr(unsafe.Pointer(&w.data[0]))), length: uint32(len(w.data)),
			flags: syscall.MSG_DONTWAIT | syscall.MSG_NOSIGNAL, userData: uint64(i),
		}
	}
	r.submitTail.Store(first + uint32(len(writes)))
	_, _, _ = syscall.RawSyscall6(unix.SYS_IO_URING_ENTER, r.fd, uintptr(len(writes)), 0, 0, 0, 0) // The queue's head tells the outcome.
	// What the kernel has not taken, for lack of memory, is withdrawn, and counts as not sent.
	taken := r.submitHead.Load() - first
	r.submitTail.Store(first + taken)
	head := r.doneHead.Load()
	for r.doneTail.Load()-head < taken {
		_, _, _ = syscall.Syscall6(unix.SYS_IO_URING_ENTER, r.fd, 0, uintptr(taken), enterGetEvents, 0, 0) // A signal only repeats the wait.
	}
	for i := range taken {
		done := r.completions[(head+i)%uint32(len(r.completions))]
		writes[done.userData].sent = max(int(done.result), 0)
	}
	r.doneHead.Store(head + taken)
}

// close has nothing to lose, so it ignores errors.
func (r *ring) close() {
	_ = unix.Munmap(r.queues)
	_ = unix.Munmap(r.entries)
	_ = unix.Close(int(r.fd))
}
