package admin

import (
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"pooler/internal/observe/stats"
)

func holderColumns(h stats.Holder) []cell {
	return []cell{
		text("database", h.Database),
		text("user", h.User),
		text("application_name", h.ApplicationName),
		text("addr", h.Addr),
		integer("active", h.Active),
		integer("idle_in_transaction", h.Idle),
		integer("pinned", h.Pinned),
		seconds("longest_seconds", h.Longest).nullIf(h.Held() == 0),
		seconds("active_seconds", h.ActiveTime),
		seconds("idle_in_transaction_seconds", h.IdleTime),
		seconds("pinned_seconds", h.PinnedTime),
	}
}

func adviceColumns(a stats.Advice) []cell {
	unknown := a.Diagnosis == stats.TooLittleData
	return []cell{
		text("database", a.Database),
		text("user", a.User),
		text("diagnosis", string(a.Diagnosis)),
		integer("pool_size", a.Size),
		integer("advised_size", a.Advised).nullIf(unknown),
		rounded("peak_rate", a.PeakRate, 1).nullIf(unknown),
		rounded("hold_ms", a.HoldTime.Seconds()*1000, 3).nullIf(a.HoldTime == 0),
		rounded("in_use", a.Needed, 1).nullIf(unknown),
		optional("setting", a.Setting),
		text("action", a.Action),
		text("evidence", a.Evidence),
	}
}

func seconds(name string, d time.Duration) cell { return rounded(name, d.Seconds(), 3) }

func rounded(name string, value float64, decimals int) cell {
	scale := math.Pow10(decimals)
	return cell{name, pgtype.Float8OID, 8, math.Round(value*scale) / scale}
}
