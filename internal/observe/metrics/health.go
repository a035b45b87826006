package metrics

import (
	"pooler/internal/observe/stats"
)

type diagnosisKey struct {
	poolKey
	diagnosis stats.Diagnosis
}

func healthMetrics() []metric {
	return []metric{
		{
			"diagnosis_severity", "The diagnosis of SHOW ADVICE, with its severity: 0 fine, 1 degraded, 2 failing.",
			gauge, []string{"database", "user", "diagnosis"}, func(s *snapshot, out series) {
				for key, severity := range s.diagnoses {
					out.value(float64(severity), key.database, key.user, string(key.diagnosis))
				}
			},
		},
		overall("paused", "1 while the whole pooler is paused or suspended.", gauge,
			func(s *snapshot) uint64 { return uint64(oneIf(s.State != stats.Running)) }),
		{
			"database_paused", "1 while the database is paused, by itself or with the whole pooler.", gauge, []string{"database"},
			func(s *snapshot, out series) {
				for database, paused := range s.paused {
					out.value(oneIf(paused), database)
				}
			},
		},
		overall("config_last_reload_successful", "0 if the latest reload has failed, and else 1.", gauge,
			func(s *snapshot) uint64 { return uint64(oneIf(!s.ReloadFailed)) }),
		overall("config_last_reload_success_timestamp_seconds", "The time of the start, or of the latest reload that worked.", gauge,
			func(s *snapshot) uint64 { return uint64(max(s.LoadedAt.Unix(), 0)) }),
		{
			"tls_certificate_expiry_timestamp_seconds",
			"When a certificate in use, or the first of its chain, expires, by setting: `client_tls_cert_file` or `server_tls_cert_file`.",
			gauge, []string{"setting"}, func(s *snapshot, out series) {
				for setting, expiry := range s.Certificates {
					out.value(float64(expiry.Unix()), setting)
				}
			},
		},
	}
}

// labelDiagnoses keeps the worst severity of the rows that share their labels.
func (l *labeler) labelDiagnoses(s *snapshot, rows []stats.Advice) {
	s.diagnoses = map[diagnosisKey]stats.Severity{}
	for i := range rows {
		row := &rows[i]
		key := diagnosisKey{l.pools.labelOf(s, row.Database, row.User), row.Diagnosis}
		if row.User == stats.AllOthers && row.Database == stats.AllOthers {
			key.poolKey = poolKey{stats.AllOthers, stats.AllOthers}
		} else if _, hasLabel := s.paused[label(row.Database)]; hasLabel {
			key.database = label(row.Database)
		}
		s.diagnoses[key] = max(s.diagnoses[key], row.Severity)
	}
}

// labelPauses also gives a label to each database that an administrator has paused or disabled, even if it has had no client.
func labelPauses(s *snapshot, databases []stats.Database) {
	s.paused = map[string]bool{}
	for database := range s.usage {
		s.paused[database] = s.State != stats.Running
	}
	for i := range databases {
		if db := &databases[i]; db.Paused || db.Disabled {
			s.paused[label(db.Name)] = db.Paused || s.State != stats.Running
		}
	}
}
