// Package listen opens the sockets that clients connect to, and sets the TCP options that package net lacks.
//
// An address that another process holds stops the start, and no socket is left open after an error.
package listen
