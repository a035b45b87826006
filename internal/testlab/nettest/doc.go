// Package nettest joins two private network namespaces by a link that loses packets on demand. Each side has a real TCP
// stack, so retransmissions, timeouts and closes that never arrive are the kernel's own.
//
// The link is a pair of TUN devices between which this process carries the packets, because many kernels lack netem.
// Nothing touches the machine's own network, and everything vanishes with the processes that use it. It needs Linux and root.
package nettest
