package sqlscan

import "slices"

// Effects is a Result in a form that is small for the many texts that name nothing.
type Effects struct {
	Flags  Flags
	detail *Result
}

// Effects returns the short form of the result.
func (r Result) Effects() Effects {
	e := Effects{Flags: r.Flags}
	if len(r.Ops)+len(r.Settings)+len(r.Mentions)+len(r.Reached)+len(r.Unknown) > 0 {
		detail := r
		e.detail = &detail
	}
	return e
}

// Any reports whether the scan found anything.
func (e Effects) Any() bool { return e.Flags != 0 || e.detail != nil }

// Result returns the long form again.
func (e Effects) Result() Result {
	if e.detail == nil {
		return Result{Flags: e.Flags}
	}
	return *e.detail
}

// Ops returns Result.Ops.
func (e Effects) Ops() []Op {
	if e.detail == nil {
		return nil
	}
	return e.detail.Ops
}

// Has reports whether the text holds an Op of this kind.
func (e Effects) Has(kind OpKind) bool {
	return slices.ContainsFunc(e.Ops(), func(op Op) bool { return op.Kind == kind })
}
