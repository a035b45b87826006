package netio

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// hang only bounds a test that has already failed.
const hang = 10 * time.Second

type receiver func([]byte) Next

func (r receiver) Receive(data []byte) Next { return r(data) }

type stream interface {
	net.Conn
	CloseWrite() error
}

// opaque hides SyscallConn.
type opaque struct{ stream }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(hang):
		t.Fatal("still waiting")
	}
	return value
}

func socketPair(t *testing.T, network string) (ours, peer stream) {
	t.Helper()
	address := "127.0.0.1:0"
	if network == "unix" {
		dir, err := os.MkdirTemp("", "netio") // t.TempDir can be too long for a socket's path
		must(t, err)
		defer func() { must(t, os.RemoveAll(dir)) }()
		address = filepath.Join(dir, "s")
	}
	listener, err := net.Listen(network, address)
	must(t, err)
	defer listener.Close()
	dialed, err := net.Dial(network, listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { dialed.Close(); accepted.Close() })
	dialed.SetDeadline(time.Now().Add(hang))
	return accepted.(stream), dialed.(stream)
}

// eagerBatcher takes every small write.
func eagerBatcher(t *testing.T) *Batcher {
	b, err := StartBatcher(t.Context())
	if err != nil {
		t.Skip(err)
	}
	b.credit = math.MaxInt
	b.gathering.Store(true)
	return b
}

func onEveryPath(t *testing.T, test func(t *testing.T, c *Conn, peer stream)) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			ours, peer := socketPair(t, network)
			test(t, New(ours), peer)
		})
		t.Run(network+"-batched", func(t *testing.T) {
			ours, peer := socketPair(t, network)
			c := New(ours)
			c.SendThrough(eagerBatcher(t))
			test(t, c, peer)
		})
		t.Run(network+"-portable", func(t *testing.T) {
			ours, peer := socketPair(t, network)
			test(t, New(opaque{ours}), peer)
		})
	}
}

func serve(c *Conn, r receiver) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.Serve(r) }()
	return done
}

func write(t *testing.T, peer stream, data string) {
	if _, err := io.WriteString(peer, data); err != nil {
		t.Error(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

var flood = sync.OnceValue(func() []byte { return noise(16 << 20) })

// fillSocket sends more than the kernel holds for a peer that is not reading.
func fillSocket(t *testing.T, c *Conn) <-chan struct{} {
	t.Helper()
	c.Send(flood())
	drained := c.Drained()
	if drained == nil {
		t.Fatal("no backlog")
	}
	return drained
}

func expectUntilEOF(t *testing.T, peer stream, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(peer); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the peer's %d bytes are not the %d that were sent: %v", len(got), len(want), err)
	}
}

func TestSendKeepsOrderAndItsOwnCopyUnderBacklog(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		fillSocket(t, c)
		want := append(bytes.Clone(flood()), flood()[:4<<20]...)
		// Sending as the backlog empties meets every hand-over between the two kinds of write.
		var got, piece []byte
		buffer := make([]byte, 256<<10)
		for rest := want[len(flood()):]; len(got) < len(want); {
			piece = append(piece[:0], rest[:min(len(rest), 5003)]...)
			rest = rest[len(piece):]
			c.Send(piece)
			clear(piece)
			n, err := peer.Read(buffer)
			must(t, err)
			got = append(got, buffer[:n]...)
		}
		if !bytes.Equal(got, want) {
			t.Error("the bytes were reordered or changed")
		}
	})
}

func TestConcurrentSendsAreNeverInterleaved(t *testing.T) {
	const senders, each, size = 4, 20, 70_001
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		var group sync.WaitGroup
		defer group.Wait()
		for sender := range senders {
			group.Go(func() {
				for i := range each {
					c.Send(bytes.Repeat([]byte{byte(sender*each + i)}, size))
				}
			})
		}
		var seen [senders]int
		message := make([]byte, size)
		for range senders * each {
			_, err := io.ReadFull(peer, message)
			must(t, err)
			sender, i := int(message[0])/each, int(message[0])%each
			if bytes.Count(message, message[:1]) != size || i != seen[sender] {
				t.Fatalf("message %d of sender %d is torn or out of turn", i, sender)
			}
			seen[sender]++
		}
	})
}

func TestDrainedClosesOnceThePeerHasRead(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		c.Send(nil)
		if c.Drained() != nil {
			t.Fatal("a backlog of nothing")
		}
		drained := fillSocket(t, c)
		select {
		case <-drained:
			t.Fatal("drained before the peer read")
		default:
		}
		_, err := io.CopyN(io.Discard, peer, int64(len(flood())))
		must(t, err)
		await(t, drained)
		if c.Drained() != nil {
			t.Error("the backlog outlived its channel")
		}
	})
}

func TestLosingThePeerReleasesTheSenderAndEndsServe(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		drained := fillSocket(t, c)
		done := serve(c, func([]byte) Next { return Wait })
		must(t, peer.Close())
		await(t, drained)
		c.Send(flood())
		if c.Drained() != nil {
			t.Error("a dead connection took a new backlog")
		}
		if await(t, done) == nil {
			t.Error("Serve gave no reason")
		}
	})
}

func TestCloseWriteFollowsTheBacklogAndReadingGoesOn(t *testing.T) {
	for name, sent := range map[string][]byte{"idle": nil, "backlogged": flood()} {
		t.Run(name, func(t *testing.T) {
			onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
				c.Send(sent)
				c.CloseWrite(hang)
				c.Send([]byte("too late"))
				expectUntilEOF(t, peer, sent)
				write(t, peer, "x")
				must(t, await(t, serve(c, func([]byte) Next { return Stop })))
			})
		})
	}
}

func TestCloseDeliversTheBacklog(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		fillSocket(t, c)
		closed := make(chan struct{})
		go func() { c.Close(hang); close(closed) }()
		expectUntilEOF(t, peer, flood())
		await(t, closed)
	})
}

func TestCloseGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		fillSocket(t, c)
		closed := make(chan struct{})
		go func() { c.Close(time.Millisecond); close(closed) }()
		await(t, closed)
		if got, err := io.ReadAll(peer); err != nil || len(got) == len(flood()) || !bytes.HasPrefix(flood(), got) {
			t.Errorf("the peer's %d bytes are not just the beginning: %v", len(got), err)
		}
		if err := c.Serve(nil); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Serve after Close: %v", err)
		}
	})
}

func TestServePassesOnALongStreamWhole(t *testing.T) {
	want := flood()[:8*readSize+1]
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		var got []byte
		done := serve(c, func(data []byte) Next {
			got = append(got, data...)
			if len(got) >= len(want) {
				return Stop
			}
			return Wait
		})
		write(t, peer, string(want))
		if err := await(t, done); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d bytes that differ from the %d sent: %v", len(got), len(want), err)
		}
	})
}

func TestStopLeavesLaterBytesForTheNextServe(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		write(t, peer, "a")
		for _, want := range []string{"a", "aa", "aaa"} {
			var got string
			err := await(t, serve(c, func(data []byte) Next {
				got += string(data)
				write(t, peer, want+"a")
				return Stop
			}))
			if err != nil || got != want {
				t.Fatalf("got %q, %v, want %q", got, err, want)
			}
		}
	})
}

func TestInterruptEndsAnIdleServeAndLeavesSendWorking(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		received := make(chan struct{})
		done := serve(c, func([]byte) Next { close(received); return Wait })
		write(t, peer, "x")
		await(t, received)
		c.InterruptAfter(time.Millisecond)
		if err := await(t, done); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		c.Send([]byte("goodbye"))
		c.Close(hang)
		expectUntilEOF(t, peer, []byte("goodbye"))
	})
}

func TestInterruptEndsServeThoughThePeerNeverPauses(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		write(t, peer, "x")
		reads := 0
		err := await(t, serve(c, func([]byte) Next {
			c.Interrupt()
			reads++
			if reads == 100 {
				return Stop
			}
			write(t, peer, "x")
			return Again
		}))
		if !errors.Is(err, os.ErrDeadlineExceeded) || reads != 1 {
			t.Errorf("got %v after %d reads", err, reads)
		}
	})
}

// sendAndClose has the peer send and then leave, and uses up the poller's event, so that Serve gets no other.
func sendAndClose(t *testing.T, c *Conn, peer stream, leave func() error) {
	t.Helper()
	conn := c.net
	if hidden, ok := conn.(opaque); ok {
		conn = hidden.stream
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	must(t, err)
	calls := 0
	must(t, raw.Read(func(uintptr) bool {
		calls++
		if calls == 1 {
			write(t, peer, "last")
			must(t, leave())
		}
		return calls > 1
	}))
}

func TestAgainFindsACloseThatCameWithTheLastBytes(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		sendAndClose(t, c, peer, peer.Close)
		var got string
		err := await(t, serve(c, func(data []byte) Next { got += string(data); return Again }))
		if !errors.Is(err, io.EOF) || got != "last" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAnAnswerFindsACloseThatWaitMissed(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		sendAndClose(t, c, peer, peer.Close)
		var got string
		err := await(t, serve(c, func(data []byte) Next { got += string(data); c.Send(data); return Wait }))
		if err == nil || got != "last" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestCheckPeerFindsACloseThatWaitMissed(t *testing.T) {
	for name, halfClosed := range map[string]bool{"open": false, "after CloseWrite": true} {
		t.Run(name, func(t *testing.T) {
			onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
				if halfClosed {
					c.CloseWrite(hang)
				}
				sendAndClose(t, c, peer, peer.CloseWrite)
				received := make(chan string)
				done := serve(c, func(data []byte) Next { received <- string(data); return Wait })
				if got := await(t, received); got != "last" {
					t.Errorf("got %q", got)
				}
				c.CheckPeer()
				if await(t, done) == nil {
					t.Error("Serve gave no reason")
				}
			})
		})
	}
}

func TestCheckPeerLeavesALivePeerAndUnreadBytesAlone(t *testing.T) {
	onEveryPath(t, func(t *testing.T, c *Conn, peer stream) {
		c.CheckPeer()
		sendAndClose(t, c, peer, peer.Close)
		c.CheckPeer()
		var got string
		if err := await(t, serve(c, func(data []byte) Next { got = string(data); return Stop })); err != nil || got != "last" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAClosedConnLeavesItsDescriptorsNextOwnerAlone(t *testing.T) {
	ours, _ := socketPair(t, "unix")
	closed := New(ours)
	closed.Close(0)
	// The system gives out the lowest free number, so stand in for that by pointing at a live socket.
	next, peer := socketPair(t, "unix")
	closed.socket = socketOf(next)
	closed.Send([]byte("another client's data"))
	must(t, next.Close())
	expectUntilEOF(t, peer, nil)
}
