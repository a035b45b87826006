// Package catalog knows what a database's own code does to a connection, and whether a role's login is still the same.
//
// A Snapshot has the functions, relations and types whose use may change a setting or the role, take a lock, and so on,
// at any depth of calls. Names are matched bare, whatever their schema or arguments: a false alarm costs one probe.
//
// A Watch keeps one database's Snapshot at most Window old, and a Login does that for one role. Neither has a connection
// or a goroutine. They write SQL, which a client's session runs on its own backend between transactions. So an idle
// database costs nothing, and a full pool holds nothing up. Any goroutine may use all but a Reading.
package catalog
