package sqlscan

import (
	"bytes"
	"hash/crc32"
	"strconv"
	"strings"
)

const (
	maxNames   = 256
	maxOps     = 100_000
	maxOpBytes = 16 << 20 // maxOpBytes bounds what the Ops of one text may refer to.
	entryBytes = 48       // entryBytes is charged for each Arg, Part and the like, beside its text.
)

const (
	// unknownSetting is raised by a change to a setting that has no visible name.
	unknownSetting = Sets | SetsUnknown | AltersParsing
	// listedSetting is raised by a change to whichever settings pg_settings lists.
	listedSetting = Sets | SetsListed | AltersParsing
	// opaqueCode is raised by code that cannot be scanned.
	opaqueCode = unknownSetting | SetsListed | Locks | Temporary | HoldsCursor | Listens | Notifies | Prepares | Creates |
		ReadsSequence | AdvancesSequence
	// unreadable is raised by a text that passes a limit of the lexer.
	unreadable = opaqueCode | Copy | Begins | Loads | Runs | Overflow
)

// paramMark stands on both sides of a parameter's number in a folded name. SQL text cannot hold it.
const paramMark = "\x00"

// findings is a Result under construction. Names stay in reusable buffers, since many are never exported.
type findings struct {
	flags    Flags
	settings nameSet // settings holds keys made of LocalParam, a colon and the folded name.
	mentions nameSet
	literals nameSet
	ops      []Op
	opBytes  int
	// unpins is set by an unlock, DROP, CLOSE or DISCARD.
	unpins bool
	references
}

func (f *findings) clear() {
	f.flags, f.ops, f.opBytes, f.unpins = 0, nil, 0, false
	f.settings.clear()
	f.mentions.clear()
	f.literals.clear()
	f.references.clear()
}

func (f *findings) addSetting(key []byte) {
	f.flags |= Sets
	if !f.settings.add(key) {
		f.flags |= SetsUnknown
	}
}

// hasRoom reports whether another Op can be kept. Once one is dropped all are, so that Ops has no gaps.
func (f *findings) hasRoom() bool {
	if len(f.ops) == maxOps || f.opBytes > maxOpBytes {
		f.flags |= Overflow
	}
	return f.flags&Overflow == 0
}

func (f *findings) addOp(op Op) {
	if !f.hasRoom() {
		return
	}
	f.ops = append(f.ops, op)
	f.opBytes += len(op.Text)
	for _, arg := range op.Args {
		f.opBytes += entryBytes + len(arg.Text)
	}
	if op.Body == nil {
		return
	}
	for _, name := range op.Body.Mentions {
		f.opBytes += entryBytes + len(name)
	}
	for _, setting := range op.Body.Settings {
		for _, part := range setting.Name {
			f.opBytes += entryBytes + len(part.Text)
		}
	}
}

// merge adds all of other but its Ops.
func (f *findings) merge(other *findings) {
	f.flags |= other.flags
	f.unpins = f.unpins || other.unpins
	for i := range other.settings.entries {
		f.addSetting(other.settings.at(i))
	}
	f.mentions.merge(&other.mentions)
	f.literals.merge(&other.literals)
	f.references.merge(&other.references)
}

func (f *findings) export(r *Result) {
	f.resolve(r)
	r.Flags, r.Ops = f.flags, f.ops
	for i := range f.settings.entries {
		r.Settings = append(r.Settings, parseSetting(string(f.settings.at(i))))
	}
	if f.flags&(SetsUnknown|Hides) != 0 {
		f.mentions.merge(&f.literals)
	}
	for i := range f.mentions.entries {
		r.Mentions = append(r.Mentions, string(f.mentions.at(i)))
	}
}

func parseSetting(key string) (setting Setting) {
	local, name, _ := strings.Cut(key, ":")
	setting.LocalParam, _ = strconv.Atoi(local) // An empty string gives 0, which means none.
	isParam := false
	for piece := range strings.SplitSeq(name, paramMark) {
		if isParam {
			param, _ := strconv.Atoi(piece) // fold has checked the digits.
			setting.Name = append(setting.Name, Part{Param: param})
		} else if piece != "" {
			setting.Name = append(setting.Name, Part{Text: piece})
		}
		isParam = !isParam
	}
	return setting
}

// nameSet is a small ordered set that allocates nothing once it has grown.
type nameSet struct {
	data    []byte
	entries []nameEntry
}

type nameEntry struct{ hash, start, end uint32 }

func (n *nameSet) at(i int) []byte { return n.data[n.entries[i].start:n.entries[i].end] }

// add returns false if there is no room for name.
func (n *nameSet) add(name []byte) bool {
	hash := crc32.ChecksumIEEE(name)
	for i := range n.entries {
		if n.entries[i].hash == hash && bytes.Equal(n.at(i), name) {
			return true
		}
	}
	if len(n.entries) == maxNames {
		return false
	}
	n.entries = append(n.entries, nameEntry{hash, uint32(len(n.data)), uint32(len(n.data) + len(name))})
	n.data = append(n.data, name...)
	return true
}

func (n *nameSet) merge(other *nameSet) {
	for i := range other.entries {
		n.add(other.at(i))
	}
}

func (n *nameSet) clear() {
	if len(n.entries) > 0 {
		n.data, n.entries = release(n.data), n.entries[:0]
	}
}
