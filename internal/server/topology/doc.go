// Package topology decides where a database's next server connection goes: it knows the hosts, their addresses,
// their health and their roles.
//
// It guarantees that:
//   - a dead or silent address delays a dial by half a second at most, and is then tried last until its back-off ends;
//   - a server that has answered is never passed over, however slow the rest of its login;
//   - no address is ruled out but for its role: a dial fails only when every one has, a server refuses the login, or its context ends;
//   - a dial waits for DNS only while no answer for its name is cached;
//   - a change in DNS is seen within dns_max_ttl, and an outage of DNS retires no connection;
//   - unless any host will do, a dial returns only a connection that was itself seen in the wanted role;
//   - a primary is not used while another listed host is known to be a primary on a later timeline of the same system;
//   - a database whose watcher has no room learns of a promotion from other databases, or from a brief login;
//   - its SQL qualifies every name, and a server that refuses part of it is still used;
//   - a panic in a dial, a watcher or a lookup is logged, and counts as its failure;
//   - it opens no connection and runs no query of its own if any host will do, or while the database has no user;
//   - after such a time, a dial or AwaitRoles first asks every host that answers for its role.
package topology
