// Package connstate makes a client's connection state follow it from backend to backend: settings, roles and LISTEN
// are carried, and what cannot move pins the backend.
//
// It keeps no model of SQL, which would drift from the server's. A Client has the state that one client should see, and
// a Backend what one server connection has. Suspect notes what a request may change. When the transaction ends,
// PlanProbe decides what to ask the server, and Next gives the steps that bring both into agreement.
//
// It only writes SQL and reads answers: the caller sends. Only Shared is safe for concurrent use.
package connstate
