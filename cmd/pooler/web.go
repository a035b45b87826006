package main

import (
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"
)

// webServer serves http_addr, and pauses during a takeover. A nil webServer does nothing.
type webServer struct {
	*net.TCPListener
	server  *http.Server
	resumed chan struct{}
}

// serveHTTP serves until stop. A failure is only logged: clients matter more than metrics.
func serveHTTP(listener net.Listener, handler http.Handler, log *zap.Logger) *webServer {
	w := &webServer{TCPListener: listener.(*net.TCPListener), resumed: make(chan struct{}, 1), server: &http.Server{
		Handler:      handler,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     zap.NewStdLog(log),
	}}
	log.Info("serving HTTP", zap.Stringer("addr", listener.Addr()))
	go func() {
		if err := w.server.Serve(w); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			log.Error("HTTP is no longer served", zap.Error(err))
		}
	}()
	return w
}

// Accept blocks while the server is paused.
func (w *webServer) Accept() (net.Conn, error) {
	for {
		if conn, err := w.TCPListener.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
		<-w.resumed
	}
}

func (w *webServer) setPaused(paused bool) {
	if w == nil {
		return
	}
	w.server.SetKeepAlivesEnabled(!paused)
	if paused {
		_ = w.SetDeadline(time.Now()) // This fails only if the listener is closed.
		return
	}
	_ = w.SetDeadline(time.Time{})
	select {
	case w.resumed <- struct{}{}:
	default:
	}
}

func (w *webServer) stop() {
	if w != nil {
		_ = w.Close() // Close first, or resuming would accept a request that is meant for the new process.
		w.setPaused(false)
		_ = w.server.Close() // the process is ending
	}
}
