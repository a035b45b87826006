package instance

import (
	"time"

	"go.uber.org/zap"
)

// ExpiryLog warns of certificates when they come near their end, when they pass it, and daily. The zero value is ready,
// for one goroutine at a time.
type ExpiryLog struct {
	checked  *Config
	checkAt  time.Time
	loggedAt map[string]time.Time
}

// Check is cheap enough to call often.
func (e *ExpiryLog) Check(log *zap.Logger, cfg *Config, now time.Time) {
	const checkInterval, repeatInterval = 5 * time.Second, 24 * time.Hour
	if cfg == e.checked && now.Before(e.checkAt) {
		return
	}
	loggedAt := map[string]time.Time{}
	for _, warning := range cfg.CertificateWarnings(now) {
		at, logged := e.loggedAt[warning]
		if !logged || now.Sub(at) >= repeatInterval {
			log.Warn(warning)
			at = now
		}
		loggedAt[warning] = at
	}
	*e = ExpiryLog{cfg, now.Add(checkInterval), loggedAt}
}
