// Package hba reads files in the formats of pg_hba.conf and pg_ident.conf, and says which rule governs a login.
//
// A malformed line refuses the whole file, with its place and cause. A line that is sound but needs what a
// pooler lacks (role membership, reverse DNS, Kerberos) loads with a warning and fails closed: nobody gets in
// whom PostgreSQL, reading the same file, might keep out.
//
// Loaded rules never change, and are safe for concurrent use. No error or warning quotes a password.
package hba
