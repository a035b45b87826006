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

// awaitSuccessors serves one takeover after another, until one works or the door is closed.
func (s *service) awaitSuccessors() {
	if s.door == nil {
		return
	}
	go func() {
		<-s.Closing()
		_ = s.door.Close() // so that the next pooler here, which may start while this one drains, can have it
	}()
	for {
		conn, err := s.door.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			err = s.handOver(conn)
		}
		if err == nil {
			return
		}
		s.log.Error("the takeover failed, and this process carries on", zap.Error(err))
		time.Sleep(100 * time.Millisecond) // it may be a lack of descriptors
	}
}

func (s *service) handOver(conn *net.UnixConn) error {
	link, hello, err := takeover.Greet(conn)
	if err != nil {
		return err
	}
	s.log.Info("a new process asks to take over", zap.Int("pid", hello.PID))
	offer := s.Takeover.Offer()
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
		s.standBy(hello.PID)
		// On success the link stays open until the exit, which is when the last server connection has gone.
		err = s.HandOver(link, hello.PID)
		if err == nil {
			s.successor.Store(link)
			return nil
		}
	}
	_ = link.Send(takeover.Round{Abandoned: true}) // for a process that has only hung
	link.Close()
	s.standUp()
	return err
}

// standBy leaves the process's outward signs to its successor.
func (s *service) standBy(successor int) {
	s.replaced.Store(true)
	s.shared.Store(true)
	for _, listener := range s.listeners {
		if unix, ok := listener.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
	}
	s.web.setPaused(true)
	s.systemd.Main(successor)
}

func (s *service) standUp() {
	if s.replaced.Swap(false) {
		s.systemd.Main(os.Getpid())
	}
	s.web.setPaused(false)
	if err := s.pidfile.Replace(); err != nil {
		s.log.Warn("cannot write the pidfile", zap.Error(err))
	}
}
