// Package panics keeps a panic on one goroutine from ending the process, and with it every client.
package panics

import (
	"go.uber.org/zap"

	"pooler/internal/proto"
)

// Catch runs work. If that panics, Catch logs the panic and returns the error to show to the clients that it affects.
func Catch(log *zap.Logger, work func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Report(log, value)
		}
	}()
	work()
	return nil
}

// Report is for a deferred function that has recovered value itself. It logs and returns what Catch would.
func Report(log *zap.Logger, value any) *proto.Error {
	log.Error("internal error; closing one connection", zap.Any("panic", value), zap.StackSkip("stack", 2))
	return proto.Fatalf(proto.InternalError, "internal error in the pooler; see its log")
}
