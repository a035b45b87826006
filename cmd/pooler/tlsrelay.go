package main

import (
	"context"
	"os"
	"runtime/debug"
	"syscall"

	"go.uber.org/zap"
)

// relayTLS is the last stage of a process that has been taken over. It returns when the last of its TLS clients has left.
//
// The first SIGTERM or SIGINT changes nothing. A service manager sends it to the new process too, which decides how those
// clients end.
func (s *service) relayTLS(signals <-chan os.Signal) {
	if s.TLSRelays.Len() == 0 || s.stopsNow {
		return
	}
	s.log.Info("this process now only relays TLS for the new one", zap.Int("pid", os.Getpid()), zap.Int("clients", s.TLSRelays.Len()))
	debug.FreeOSMemory()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		defer stop()
		s.TLSRelays.Wait(ctx)
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			switch {
			case received == syscall.SIGHUP:
				s.reportLogfile(s.output.Reopen())
			case received == syscall.SIGUSR1, received == syscall.SIGUSR2:
			case received == syscall.SIGQUIT, s.askedToStop:
				s.log.Info("closing the TLS clients now", zap.Int("clients", s.TLSRelays.Len()))
				return
			default:
				s.askedToStop = true
				s.log.Info("stopping once every TLS client has left; repeat the signal to stop now")
			}
		}
	}
}
