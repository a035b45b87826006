// Package scram is both sides of SCRAM-SHA-256 (RFC 5802, RFC 7677) as PostgreSQL speaks it.
//
// Proofs and signatures are compared in constant time, and no error quotes a message or a key.
// A Server that accepts a proof recovers the client's key, with which a Client can log in to any
// server that stores the same verifier. Channel binding is tls-server-end-point. The package does no I/O.
package scram
