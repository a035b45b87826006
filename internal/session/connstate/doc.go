// Package connstate makes a client's connection state follow it from backend to backend: settings, roles and LISTEN
// are carried, and what cannot move pins the backend.
//
// It keeps no model of SQL, which would drift from the server's. A Client has the state that one client should see, and
// a Backend what one server connection has. Suspect notes what a request may change. When the transaction ends,
// PlanProbe decides what to ask the server, and Next gives the steps that bring both into agreement.
//
// It only writes SQL and reads answers: the caller sends. Only Shared is safe for concurrent use.
//
// A suspect transaction's ReadyForQuery is held back while one probe reads what it may have changed. The probe qualifies
// every name and answers in hexadecimal, so the client's search_path and encoding cannot change it. A replay sets the
// difference in one transaction, with the values passed as data and the roles last. A place among the pool's pins is
// taken before a statement runs, because nothing may be refused after a commit. Backends start without a client's startup
// parameters, so each RESET is followed by a statement that restores them.
//
// LISTEN runs on the client's backend, so the server decides whether it commits. The probe finds the channel, the
// database's hub subscribes, the backend runs UNLISTEN *, and only then does the client get ReadyForQuery. A client's
// UNLISTEN would do nothing on such a backend, so a LISTEN on a marker channel follows it, and commits or rolls back with it.
package connstate
