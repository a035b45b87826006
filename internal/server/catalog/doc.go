// Package catalog knows what a database's own code does to a connection, and whether a role's login is still the same.
//
// A Snapshot has the functions, relations and types whose use may change a setting or the role, take a lock, and so on,
// at any depth of calls. Names are matched bare, whatever their schema or arguments: a false alarm costs one probe.
//
// A Watch keeps one database's Snapshot at most Window old, and a Login does that for one role. Neither has a connection
// or a goroutine. They write SQL, which a client's session runs on its own backend between transactions. So an idle
// database costs nothing, and a full pool holds nothing up. Any goroutine may use all but a Reading.
//
// Sources of functions are read with sqlscan, and the links between objects from pg_depend. A check is cheap: if the
// server's transaction snapshot is the same, nothing has committed, and otherwise a digest of the catalogs decides whether
// to read them again. An unknown call, or DDL, makes it run before ReadyForQuery. The epoch changes when a name in use has
// begun to leave state, and backends of an earlier epoch are closed.
//
// A computed name in dynamic SQL may be that of any stateful object. The dynamic SQL of a cast, or of a function that is
// not volatile, is taken to be only its own strings and the names of relations, unless it takes text as an argument.
package catalog
