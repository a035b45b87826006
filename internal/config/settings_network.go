package config

import (
	"io/fs"
	"math"
	"net/netip"
	"time"
)

func listenSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("listen_addr", list(), "127.0.0.1", func(s *Settings) *[]string { return &s.ListenAddr },
			"Addresses or host names to listen on. `*` is all of them; empty is no TCP.").inINI("").restart(),
		declare("listen_port", port(), "6432", func(s *Settings) *int { return &s.ListenPort },
			"The TCP port, and the number in the Unix socket's name.").restart(),
		declare("listen_backlog", count(), "128", func(s *Settings) *int { return &s.ListenBacklog },
			"How many new connections the kernel queues until they are accepted.").restart(),
		declare("unix_socket_dir", anyText(), "/tmp", func(s *Settings) *string { return &s.UnixSocketDir },
			"Directory of the Unix socket; `@name` is an abstract socket, empty is none. Also where a database without `host` is looked for.").restart(),
		declare("unix_socket_mode", fileMode(), "0777", func(s *Settings) *fs.FileMode { return &s.UnixSocketMode },
			"Permissions of the Unix socket.").restart(),
		declare("unix_socket_group", anyText(), "", func(s *Settings) *string { return &s.UnixSocketGroup },
			"The group that owns the Unix socket. Empty is the process's.").restart(),
		declare("so_reuseport", boolean(), "0", func(s *Settings) *bool { return &s.SoReuseport },
			"Let several processes listen on the same TCP port.").restart(),
		declare("peer_id", integer(0, maxPeerID), "0", func(s *Settings) *int { return &s.PeerID },
			"This process's number among the `[peers]` that pass cancel requests to one another. 0 is no peering."),
		declare("http_addr", hostPort(), "", func(s *Settings) *string { return &s.HTTPAddr },
			"`host:port` that serves `/metrics`, the probes and the [status page](../guides/monitoring.md). Empty is off.").restart(),
		declare("metrics_max_pools", count(), "200", func(s *Settings) *int { return &s.MetricsMaxPools },
			"Most pools, most applications, and most databases of `*`, with [metrics](metrics.md) of their own. The rest are added up."),
		declare("worker_threads", integer(0, 1024), "0", func(s *Settings) *int { return &s.WorkerThreads },
			"Most cores to use at once. 0 is half of the machine's, and at least one.").restart(),
		declare("io_uring", oneOf(IOUringAuto, IOUringOff), "auto", func(s *Settings) *IOUring { return &s.IOUring },
			"Send many small writes in one system call, where Linux allows that. The start-up log says whether it does.").restart(),
		declare("proxy_protocol_networks", networks(), "", func(s *Settings) *[]netip.Prefix { return &s.ProxyProtocolNetworks },
			"Addresses or networks (`10.0.0.0/8`) of load balancers that send a PROXY protocol header, which then gives the client's address."),
		declare("max_pending_logins", integer(1, math.MaxInt32), "1000", func(s *Settings) *int { return &s.MaxPendingLogins },
			"Most connections that have not finished logging in. At the limit new ones wait, and the oldest is dropped once it has had 5 seconds."),
	}
}

func networkSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("dns_max_ttl", duration(), "15", func(s *Settings) *time.Duration { return &s.DNSMaxTTL },
			"How long a host name's addresses are used before they are looked up again."),
		declare("dns_nxdomain_ttl", duration(), "15", func(s *Settings) *time.Duration { return &s.DNSNxdomainTTL },
			"How long a failed lookup is remembered."),
		declare("dns_zone_check_period", duration(), "0", func(s *Settings) *time.Duration { return &s.DNSZoneCheckPeriod },
			"How often to check the serial number of each host's zone, and look its hosts up again if that changed. 0 is never."),
		declare("resolv_conf", anyText(), "", func(s *Settings) *string { return &s.ResolvConf },
			"A file that names the DNS servers to ask. Empty is the system's.").restart(),
		declare("tcp_defer_accept", boolean(), "1", func(s *Settings) *bool { return &s.TCPDeferAccept },
			"On Linux, accept a TCP connection only once it has sent something.").restart(),
		declare("tcp_socket_buffer", count(), "0", func(s *Settings) *int { return &s.TCPSocketBuffer },
			"Size of each socket's kernel buffers, in bytes. 0 is the system's value."),
		declare("tcp_user_timeout", milliseconds(), "0", func(s *Settings) *time.Duration { return &s.TCPUserTimeout },
			"On Linux, how long sent data may go unacknowledged before the connection is closed. 0 is the system's value."),
		declare("tcp_keepalive", boolean(), "1", func(s *Settings) *bool { return &s.TCPKeepalive },
			"Send TCP keepalive probes to clients and servers."),
		declare("tcp_keepidle", duration(), "0", func(s *Settings) *time.Duration { return &s.TCPKeepidle },
			"Silence before the first probe. 0 is the system's value."),
		declare("tcp_keepintvl", duration(), "0", func(s *Settings) *time.Duration { return &s.TCPKeepintvl },
			"Time between probes. 0 is the system's value."),
		declare("tcp_keepcnt", count(), "0", func(s *Settings) *int { return &s.TCPKeepcnt },
			"Unanswered probes that end a connection. 0 is the system's value."),
	}
}
