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
package prepared
