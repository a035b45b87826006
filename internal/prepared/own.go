package prepared

import (
	"strconv"

	"pooler/internal/proto"
)

// Own returns the name of one of the few statements that the pooler itself runs often, and prepares it if the backend
// lacks it. They are kept beside the cache. If the Parse fails, the backend must be closed.
func (b *Backend) Own(sql string, out Sender) string {
	name, ok := b.own[sql]
	if ok {
		return name
	}
	if b.own == nil {
		b.own = map[string]string{}
	}
	name = b.cache.prefix + "own" + strconv.Itoa(len(b.own))
	b.own[sql] = name
	closeStatement(name, Pending{}, out) // The server may have skipped the Close of closeOwn.
	out.Send(proto.Parse, Pending{}, name, nul, sql, nul, noTypes)
	return name
}

// OwnName is Own for a statement that the backend has already. Otherwise it returns "".
func (b *Backend) OwnName(sql string) string { return b.own[sql] }

func (b *Backend) closeOwn(out Sender) {
	for _, name := range b.own {
		closeStatement(name, Pending{}, out)
	}
	b.own = nil
}
