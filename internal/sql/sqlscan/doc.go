// Package sqlscan spots SQL statements that touch connection state.
//
// It guarantees that:
//   - text is split into tokens as PostgreSQL splits it, so a word inside a string, a comment or a quoted name is never
//     taken for a statement, and no quoting hides one;
//   - the result is the same however the text is cut into chunks;
//   - time is linear in the text and memory is bounded, whatever the text holds;
//   - a scan that yields only flags allocates nothing.
//
// It is a lexer with small recognisers on top, not a parser: it does not reject wrong SQL, and in doubt it raises a
// flag, since a false alarm costs a round trip but a miss leaks state. The body of a DO block is scanned, with the
// strings it gives to EXECUTE. What a function or a trigger does is known only through a Catalog.
package sqlscan
