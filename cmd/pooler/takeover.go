package main

import (
	"errors"
	"net"
	"os"
	"time"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/process/takeover"
)

// serveTakeovers serves one takeover after another, until one works or their listener is closed.
func (s *service) serveTakeovers() {
	if s.takeovers == nil {
		return
	}
	go func() {
		<-s.Closing()
		// The next pooler here may start while this one drains, and needs the address.
		_ = s.takeovers.Close()
	}()
	for {
		conn, err := s.takeovers.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			err = s.handOver(conn)
		}
		if err == nil {
			return
		}
		s.log.Error("the takeover failed, and this process carries on", zap.Error(err))
		time.Sleep(100 * time.Millisecond) // The cause may be a lack of descriptors.
	}
}

func (s *service) handOver(conn *net.UnixConn) error {
	link, hello, err := takeover.Greet(conn)
	if err != nil {
		return err
	}
	s.log.Info("a new process asks to take over", zap.Int("pid", hello.PID))
	offer := s.Takeover.Offer(link)
	offer.Listeners, offer.HTTPAddr = len(s.listeners), s.httpAddr
	var descriptors []int
	for _, listener := range s.all() {
		descriptors = append(descriptors, netio.Descriptor(listener))
	}
	if offer.Refusal != "" {
		defer link.Close()
		return errors.Join(errors.New(offer.Refusal), link.Send(offer))
	}
	err = link.Send(offer, descriptors...)
	if err == nil {
		_, err = link.Receive(new(takeover.Ready))
	}
	if err == nil {
		s.resign(hello.PID)
		err = s.HandOver(link, hello.PID)
		if err == nil {
			<-s.Done() // The close tells the new process that the last server connection has gone.
			link.Close()
			return nil
		}
	}
	_ = link.Send(takeover.Round{Abandoned: true}) // This is for a process that has only hung.
	link.Close()
	s.undoResign()
	return err
}

// resign leaves the socket files, HTTP and systemd to the new process.
func (s *service) resign(pid int) {
	s.replaced.Store(true)
	s.shared.Store(true)
	for _, listener := range s.listeners {
		if unix, ok := listener.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
	}
	s.web.setPaused(true)
	s.systemd.Main(pid)
}

func (s *service) undoResign() {
	if s.replaced.Swap(false) {
		s.systemd.Main(os.Getpid())
	}
	s.web.setPaused(false)
	if err := s.pidfile.Replace(); err != nil {
		s.log.Warn("cannot write the pidfile", zap.Error(err))
	}
}
