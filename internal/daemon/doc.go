// Package daemon makes the pooler a Unix service: its user, its pidfile, running in the background,
// and reporting to systemd.
package daemon
