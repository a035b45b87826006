package topology

import (
	"context"
	"errors"
)

// lookForPromotion is what a watcher does while it has no room for its connection.
func (w *watcher) lookForPromotion(ctx context.Context) {
	var needed bool
	w.update(ctx, func() { needed = w.mayMissPromotionLocked() })
	if !needed {
		return
	}
	shared := w.cluster.shared
	if release := shared.beginCheck(ctx, w.Endpoint); release != nil {
		defer release()
		defer shared.endCheck(w.Endpoint)
		w.checkBriefly(ctx, release)
	}
	if r := shared.latest(w.Endpoint); r != nil {
		w.update(ctx, func() { w.setSharedRoleLocked(*r) })
	}
}

// mayMissPromotionLocked is false for the primary in use, whose places the pools need most.
func (w *watcher) mayMissPromotionLocked() bool {
	known := w.state.role
	return len(w.cluster.states) > 1 && (known == nil || known.standby || w.cluster.rejectReasonLocked(*known) == replaced)
}

// checkBriefly logs in, asks for the role and leaves.
func (w *watcher) checkBriefly(ctx context.Context, release func()) {
	a := w.logIn(ctx, w.dialer.DialRoleCheck, release)
	if errors.Is(a.err, ErrNoRoom) { // The limit may be one that another database's login does not have.
		return
	}
	var found *role
	if a.conn != nil {
		defer a.conn.Close(closeTimeout)
		r, err := poll(ctx, a.conn, nil)
		if err == nil {
			found = &r
		}
	}
	w.cluster.shared.record(w.Endpoint, found)
}

func (w *watcher) setSharedRoleLocked(r role) {
	old := w.state.sharedRole
	w.state.sharedRole = r
	if old.system != r.system || old.timeline != r.timeline {
		w.cluster.roleChanges++
		w.cluster.signalChangeLocked()
	}
}
