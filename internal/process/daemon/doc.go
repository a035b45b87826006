// Package daemon makes the pooler a Unix service: its user, its pidfile, running in the background,
// and reporting to systemd.
//
// A pidfile that names a live process is replaced only in a takeover, and is never missing or empty meanwhile. A
// process removes only its own. A failure to reach systemd is logged, and stops nothing.
package daemon
