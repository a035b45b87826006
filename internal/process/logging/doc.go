// Package logging builds the pooler's zap logger.
//
// Each entry is exactly one line, in every format: whatever a user puts in a name or a query,
// it cannot start another line or send a control sequence to a terminal.
package logging
