// Package web serves http_addr: the probes, the status page, and the route to the metrics.
//
// No route changes anything. The page loads nothing from elsewhere, and shows every name as text. What names a client
// goes only to a browser on this machine or to a console user, and failed logins are rate-limited. However many
// pages are open, the pooler is read at most once a second.
//
// assets/uplot is the unchanged build of uPlot 1.6.32, with its licence.
package web
