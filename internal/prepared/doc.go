// Package prepared makes a client's prepared statements work on whichever backend it is given.
//
// A Client has the statements as one client knows them. A Backend has what one server connection really holds: entries,
// which clients share under internal names, and aliases, which have a client's own name because SQL refers to them.
//
// For each Bind or Describe, Backend.Decide says whether to use what is there, parse it again, wait or refuse. The
// messages that this takes go to a Sender, each with a Pending that comes back to Succeeded or Undo.
//
// It guarantees that a statement keeps the meaning and the result columns that it was first parsed with. Only ParsedSet
// is safe for concurrent use.
//
// A statement's identity is its whole text, its parameter types, and the settings that parsing depends on. If parsing
// it again gives other columns, its client gets PostgreSQL's own 0A000, from which drivers recover. SQL that names a
// statement really runs, against the alias, so the server words the errors. Aliases are closed before another client
// gets the backend.
//
// A client's own Parse is really parsed, with one exception that avoids a deadlock. pgbench -M prepared blocks a thread
// on each Parse while that thread's other clients hold every backend. So when no backend is free, a lone Parse and Sync
// of a statement that has parsed cleanly before is acknowledged at once, and parsed at its first use.
package prepared
