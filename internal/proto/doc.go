// Package proto knows the bytes of PostgreSQL's protocol.
//
// A length is checked before anything is allocated for it. The views and encoders that the relay uses
// allocate nothing, and a view is valid only as long as the bytes that it was made from.
package proto
