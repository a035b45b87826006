// Package config turns a TOML or .ini file or a URL, and the environment, into one validated value.
//
// Guarantees:
//   - A Config is complete and valid, or there is none: Load, Reload and With never return part of one.
//   - A Config never changes, so any goroutine may read it. Callers must not write to its maps or slices.
//   - Each setting is declared once, and every reader sets it from text through that declaration.
//   - An error names the file, the line and the cause, and never quotes a password.
package config
