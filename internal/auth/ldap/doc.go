// Package ldap checks passwords against an LDAP server, with the options of PostgreSQL's ldap method.
//
// A user's name is always data, never part of a DN's or a filter's syntax. An empty password, which LDAP
// takes for an anonymous login, is denied. The server's certificate is verified unless ldap.conf says not to.
// Each check has a connection of its own, which ends with its context. No error quotes a password.
package ldap
