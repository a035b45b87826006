package config

import (
	"cmp"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Settings are the global settings. Their declarations say what each one means.
type Settings struct {
	ListenAddr      []string
	ListenPort      int
	ListenBacklog   int
	UnixSocketDir   string
	UnixSocketMode  fs.FileMode
	UnixSocketGroup string
	SoReuseport     bool
	PeerID          int
	HTTPAddr        string
	MetricsMaxPools int
	WorkerThreads   int
	IOUring         IOUring

	ProxyProtocolNetworks []netip.Prefix
	MaxPendingLogins      int

	AuthType        AuthType
	AuthFile        string
	AuthHBAFile     string
	AuthIdentFile   string
	AuthUser        string
	AuthQuery       string
	AuthDBName      string
	AuthLDAPOptions string
	ScramIterations int
	AdminUsers      []string
	StatsUsers      []string

	StatsUsersPrefix      string
	PgBouncerExactColumns bool

	ClientTLS TLS
	ServerTLS TLS

	WatchFiles WatchFiles

	PoolMode                 PoolMode
	DefaultPoolSize          int
	MinPoolSize              int
	ReservePoolSize          int
	ReservePoolTimeout       time.Duration
	MaxClientConn            int
	MaxDBConnections         int
	MaxUserConnections       int
	MaxDBClientConnections   int
	MaxUserClientConnections int
	ServerRoundRobin         bool
	DeferBegin               bool
	MaxPreparedStatements    int
	MaxPacketSize            int

	QueuePolicy      QueuePolicy
	QueueDelayTarget time.Duration

	ServerBudget         ServerBudget
	ServerBudgetHeadroom int
	Fleet                string
	ServerCores          int

	TrackExtraParameters    []string
	IgnoreStartupParameters []string
	ApplicationNameAddHost  bool
	DisablePQExec           bool
	LoginNotifyMessage      string
	QueryWaitNotify         time.Duration

	TrackSessionState     bool
	SessionStateCheck     StateCheck
	StatefulFunctions     []string
	MaxPinnedConnections  int
	NotificationQueueSize int

	ServerResetQuery       string
	ServerResetQueryAlways bool
	ServerFastClose        bool
	ServerLoginRetry       time.Duration
	ServerCheckQuery       string
	ServerCheckDelay       time.Duration
	ServerLifetime         time.Duration
	ServerIdleTimeout      time.Duration
	ServerConnectTimeout   time.Duration
	ServerDownTimeout      time.Duration

	ClientIdleTimeout      time.Duration
	ClientLoginTimeout     time.Duration
	IdleTransactionTimeout time.Duration
	QueryTimeout           time.Duration
	QueryWaitTimeout       time.Duration
	CancelWaitTimeout      time.Duration
	AutodbIdleTimeout      time.Duration
	PoolIdleTimeout        time.Duration
	TransactionTimeout     time.Duration
	SuspendTimeout         time.Duration
	PipelineDepth          int
	PgBouncerTimeoutErrors bool
	DrainTimeout           time.Duration
	DrainOnSigterm         bool
	TakeoverTimeout        time.Duration

	DNSMaxTTL          time.Duration
	DNSNxdomainTTL     time.Duration
	DNSZoneCheckPeriod time.Duration
	ResolvConf         string

	TCPKeepalive    bool
	TCPKeepidle     time.Duration
	TCPKeepintvl    time.Duration
	TCPKeepcnt      int
	TCPDeferAccept  bool
	TCPSocketBuffer int
	TCPUserTimeout  time.Duration

	ConfFile string
	PidFile  string
	RunAs    string

	StatsPeriod       time.Duration
	LogConnections    bool
	LogDisconnections bool
	LogFormat         string
	Verbose           int
	LogPoolerErrors   bool
	LogMinDuration    time.Duration
	LogStats          bool
	LogFile           string
	Syslog            bool
	SyslogIdent       string
	SyslogFacility    string

	// Only SHOW CONFIG reads these.
	pktBuf, sbufLoopcnt  int
	jobName, serviceName string
}

// KeepAlive gives the TCP keepalive settings as package net takes them, where -1 leaves the system's value.
// A Dialer or ListenConfig also needs a negative KeepAlive, or it turns on Go's own probes when these are off.
func (s *Settings) KeepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{
		Enable:   s.TCPKeepalive,
		Idle:     cmp.Or(s.TCPKeepidle, -1),
		Interval: cmp.Or(s.TCPKeepintvl, -1),
		Count:    cmp.Or(s.TCPKeepcnt, -1),
	}
}

func globalScope() scope[Settings] {
	return scope[Settings]{section: "[pooler]", settings: slices.Concat(
		listenSettings(), authSettings(), consoleSettings(), clientTLSSettings(), serverTLSSettings(), poolingSettings(), queueSettings(),
		budgetSettings(), sessionSettings(), serverSettings(), timeoutSettings(), networkSettings(), processSettings(), logSettings(), ignoredSettings(),
	)}
}
