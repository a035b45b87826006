package config

import "time"

func processSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("conffile", anyText(), "", func(s *Settings) *string { return &s.ConfFile },
			"The file that the next reload reads. Unset: the one that was read last.").nullable(),
		declare("watch_files", oneOf(WatchAll, WatchAuthFile, WatchNone), "all", func(s *Settings) *WatchFiles { return &s.WatchFiles },
			"Which files are read again when they change, with no reload. `all` is the auth, HBA, ident, certificate, key and CA files.").inINI("auth_file"),
		declare("pidfile", anyText(), "", func(s *Settings) *string { return &s.PidFile },
			"A file to hold the process's ID. `-d` needs one.").restart(),
		declare("user", anyText(), "", func(s *Settings) *string { return &s.RunAs },
			"The operating system user to change to, when started as root.").nullable().restart(),
	}
}

func consoleSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("pgbouncer_exact_columns", boolean(), "0", func(s *Settings) *bool { return &s.PgBouncerExactColumns },
			"The SHOW commands have exactly the columns of PgBouncer 1.25.2, and so no counts of logins. For tools that fail on a column that they do not know."),
	}
}

func logSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("stats_period", durationFrom(time.Second), "60", func(s *Settings) *time.Duration { return &s.StatsPeriod },
			"The period that the averages in SHOW STATS cover."),
		declare("log_connections", boolean(), "1", func(s *Settings) *bool { return &s.LogConnections },
			"Log each login."),
		declare("log_disconnections", boolean(), "1", func(s *Settings) *bool { return &s.LogDisconnections },
			"Log each disconnect, with its reason."),
		declare("log_pooler_errors", boolean(), "1", func(s *Settings) *bool { return &s.LogPoolerErrors },
			"Log the errors that the pooler itself sends to clients."),
		declare("log_min_duration", duration(), "0", func(s *Settings) *time.Duration { return &s.LogMinDuration },
			"Log each transaction that takes this long, with its wait, server and idle time. 0 is off. See [Incidents](../guides/incidents.md#slow-transactions)."),
		declare("log_stats", boolean(), "1", func(s *Settings) *bool { return &s.LogStats },
			"Log the averages once every `stats_period`."),
		declare("logfile", anyText(), "", func(s *Settings) *string { return &s.LogFile },
			"A file to append the log to. Each reload opens it again."),
		declare("syslog", boolean(), "0", func(s *Settings) *bool { return &s.Syslog },
			"Also send the log to syslog."),
		declare("syslog_ident", anyText(), "pgbouncer", func(s *Settings) *string { return &s.SyslogIdent },
			"The program's name in syslog."),
		declare("syslog_facility", syslogFacility(), "daemon", func(s *Settings) *string { return &s.SyslogFacility },
			"The syslog facility."),
		declare("log_format", oneOf("text", "json", "pgbouncer"), "text", func(s *Settings) *string { return &s.LogFormat },
			"The shape of log lines.").inINI("pgbouncer").restart(),
		declare("verbose", count(), "0", func(s *Settings) *int { return &s.Verbose },
			"1 or more adds debug lines to the log."),
	}
}

func syslogFacility() kind[string] {
	return oneOf("daemon", "auth", "authpriv", "user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7")
}

// ignoredSettings tune parts of PgBouncer that have no counterpart here.
func ignoredSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("pkt_buf", count(), "4096", func(s *Settings) *int { return &s.pktBuf },
			"No effect: buffers are borrowed while bytes are in flight.").restart(),
		declare("sbuf_loopcnt", count(), "5", func(s *Settings) *int { return &s.sbufLoopcnt },
			"No effect: Go's scheduler shares the time between connections."),
		declare("job_name", anyText(), "pgbouncer", func(s *Settings) *string { return &s.jobName },
			"No effect: it names a Windows service.").restart(),
		declare("service_name", anyText(), "", func(s *Settings) *string { return &s.serviceName },
			"No effect: it names a Windows service.").nullable().restart(),
	}
}
