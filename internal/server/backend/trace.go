package backend

import "context"

// Trace follows a Dial, so that a silent server can be told from a slow login. Dial's goroutine calls each function,
// perhaps more than once.
type Trace struct {
	Connecting func() // Connecting is called before a socket is opened.
	Answered   func() // Answered is called when the server has sent something.
}

type traceKey struct{}

// WithTrace returns a context under which Dial reports to trace, whose functions must both be set. It still
// reports to any trace that ctx has.
func WithTrace(ctx context.Context, trace Trace) context.Context {
	outer := traceOf(ctx)
	return context.WithValue(ctx, traceKey{}, Trace{
		Connecting: func() {
			outer.Connecting()
			trace.Connecting()
		},
		Answered: func() {
			outer.Answered()
			trace.Answered()
		},
	})
}

func traceOf(ctx context.Context) Trace {
	if trace, ok := ctx.Value(traceKey{}).(Trace); ok {
		return trace
	}
	return Trace{Connecting: func() {}, Answered: func() {}}
}
