package normalize

import "sync/atomic"

// Statement stands for all texts with one fingerprint. It is immutable.
type Statement struct {
	Fingerprint uint64
	// Text has no constants and no comments.
	Text string
}

// Cache saves making the same Statement again. Any goroutine may use it. The zero value is empty.
type Cache [4096]atomic.Pointer[Statement]
