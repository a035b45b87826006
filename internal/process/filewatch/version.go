package filewatch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A version tells one state of a file from another. That of a missing file is zero.
type version struct {
	kind              kind
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

type kind int

const (
	missing kind = iota
	regular
	directory
	// stream is a pipe or a device, which cannot be read a second time.
	stream
	// forbidden is behind a directory that the process may not enter, as after it has given up root.
	forbidden
)

// versionOf follows links, so it sees Kubernetes swap the one behind a mounted file.
func versionOf(path string) version {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); errors.Is(err, unix.EACCES) {
		return version{kind: forbidden}
	} else if err != nil {
		return version{}
	}
	v := version{device: uint64(stat.Dev), inode: stat.Ino, size: stat.Size, modified: stat.Mtim, changed: stat.Ctim} //nolint:unconvert // Dev has another type on macOS.
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		v.kind = regular
	case unix.S_IFDIR:
		v.kind = directory
	default:
		return version{kind: stream}
	}
	return v
}

// mayBeCutFrom reports whether v may be an early stage of writing old anew. A file that was renamed into place is whole.
func (v version) mayBeCutFrom(old version) bool {
	return old.kind == regular && (v.kind == missing || v.isSameFile(old) && v.size < old.size)
}

func (v version) isSameFile(other version) bool {
	return v.device == other.device && v.inode == other.inode
}

// Versions has the state of each file that a value was made from, by path.
type Versions map[string]version

// Note comes just before a file or directory is read, so that a change during the read is noticed. It skips "".
func (v Versions) Note(path string) {
	if _, noted := v[path]; !noted && path != "" {
		v[path] = versionOf(path)
	}
}

// Overwrote reports whether a file was written where it stood in old, and not renamed into place.
func (v Versions) Overwrote(old Versions, path string) bool { return v[path].isSameFile(old[path]) }
