package inspect

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/observe/stats"
)

// BlockingClients returns the clients of one database, or of all for "", that hold a server connection, the oldest first.
func (v *Views) BlockingClients(database string) (blockers []stats.Blocker) {
	activities, pins := map[uint64]stats.Activity{}, map[uint64]stats.Pin{}
	for _, activity := range v.readActivity().rows {
		activities[activity.ClientID] = activity
	}
	for _, pin := range v.Pins() {
		pins[pin.ClientID] = pin
	}
	for _, client := range v.Clients() {
		if client.Link != 0 && (database == "" || database == client.Database) {
			reason, age := whyHeld(client, activities[client.ID], pins[client.ID])
			blockers = append(blockers, stats.Blocker{Client: client, Reason: reason, Age: age})
		}
	}
	slices.SortStableFunc(blockers, func(a, b stats.Blocker) int { return cmp.Compare(b.Age, a.Age) })
	return blockers
}

// whyHeld gives the reason that will last longest. The activity and the pin are zero if the client has none.
func whyHeld(client stats.Socket, activity stats.Activity, pin stats.Pin) (reason string, age time.Duration) {
	switch {
	case client.Replication != "":
		return client.Replication + " replication", time.Since(client.ConnectTime)
	case activity.SessionAge > 0:
		return "session mode", activity.SessionAge
	case pin.Reason != "":
		return pin.Reason, pin.Age
	case activity.State == stats.DoingIdleInTransaction:
		return "open transaction (idle)", max(activity.TransactionAge, activity.StateAge)
	case activity.TransactionAge > activity.StateAge:
		return "open transaction (running a query)", activity.TransactionAge
	case activity.State == stats.DoingQuery:
		return "running query", activity.StateAge
	}
	return "connected", time.Since(client.ConnectTime)
}
