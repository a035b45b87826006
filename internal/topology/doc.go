// Package topology decides where a database's next server connection goes: it knows the hosts, their addresses and
// their health.
//
// It guarantees that:
//   - a dead or silent address delays a dial by half a second at most, and is then tried last until its back-off ends;
//   - a server that has answered is never passed over, however slow the rest of its login;
//   - no address is ruled out: a dial fails only when every one has, a server refuses the login, or its context ends;
//   - a dial waits for DNS only while no answer for its name is cached;
//   - a change in DNS is seen within dns_max_ttl, and an outage of DNS retires no connection.
package topology
