//go:build !linux

package filewatch

// hasWriter is false where the kernel does not tell.
func hasWriter(string) bool { return false }
