// Package drivers runs real drivers on their default settings: once against PostgreSQL, and once through transaction mode
// with three clients for each backend. A driver's test cannot tell which, so a failure of the second alone is ours.
//
// The Go drivers and pg_dump need nothing installed and are part of `make test`. The build tag "drivers" adds the
// other languages, which `make test-drivers` installs.
package drivers
