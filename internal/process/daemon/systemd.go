package daemon

import (
	"strconv"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"
)

const statusPeriod = 10 * time.Second

// Systemd reports to the service manager at NOTIFY_SOCKET. Without one it does nothing.
type Systemd struct{ Log *zap.Logger }

// Ready ends a start or a reload.
func (s Systemd) Ready() { s.notify(sd.SdNotifyReady) }

// Reloading begins a reload. Type=notify-reload needs the time with it.
func (s Systemd) Reloading() { s.notify(sd.SdNotifyReloading + "\n" + sd.SdNotifyMonotonicUsec()) }

// Stopping begins a shutdown.
func (s Systemd) Stopping() { s.notify(sd.SdNotifyStopping) }

// Main names the process that serves from now on.
func (s Systemd) Main(pid int) { s.notify("MAINPID=" + strconv.Itoa(pid)) }

// Watch updates the status line and pings the watchdog until done closes.
// If status hangs, the pings stop, and systemd restarts the service.
func (s Systemd) Watch(done <-chan struct{}, status func() string) {
	period, keepAlive := statusPeriod, ""
	if limit, err := sd.SdWatchdogEnabled(false); err != nil {
		s.Log.Warn("cannot feed systemd's watchdog", zap.Error(err))
	} else if limit > 0 {
		period = min(period, limit/2)
		keepAlive = "\n" + sd.SdNotifyWatchdog
	}
	for s.notify("STATUS=" + status() + keepAlive) {
		select {
		case <-time.After(period):
		case <-done:
			return
		}
	}
}

// notify sends state, and reports whether there is a service manager.
func (s Systemd) notify(state string) bool {
	sent, err := sd.SdNotify(false, state)
	if err != nil {
		s.Log.Warn("cannot notify systemd", zap.Error(err))
	}
	return sent || err != nil
}
