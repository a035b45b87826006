// Package tlsconfig turns the client_tls and server_tls settings into what crypto/tls takes.
//
// Guarantees:
//   - Files are read once, in ForClients and ForServers. What those return never changes.
//   - A restriction is enforced, or refused with the setting's name and the reason. It is never dropped.
//   - No error quotes the contents of a file.
package tlsconfig
