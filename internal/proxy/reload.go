package proxy

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/instance"
)

// Reload reads the configuration again, and applies it whole or not at all.
func (p *Proxy) Reload() error {
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	log := p.pooler.Log
	cfg, err := p.pooler.Config().Reload()
	var next *instance.Config
	if err == nil {
		next, err = p.pooler.Load(cfg)
	}
	p.reloads.Note(err == nil, time.Now())
	if fault, ok := errors.AsType[instance.TLSError](err); ok {
		log.Error(instance.TLSFailed, zap.Error(fault.Cause))
	}
	if err != nil {
		log.Error("reload failed, nothing changed", zap.Error(err))
		return err
	}
	p.expiries = instance.ExpiryLog{} // Each reload repeats the warnings.
	p.configure(next)
	p.onReload(cfg)
	log.Info("configuration reloaded", zap.Int("databases", len(cfg.Databases)))
	return nil
}

// Set changes one setting until the next reload. TLS settings come one at a time, so they wait until they fit together.
func (p *Proxy) Set(name, value string) (warning string, err error) {
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	old := p.pooler.Config()
	cfg, err := old.With(name, value)
	if err != nil {
		return "", err
	}
	next, err := p.pooler.LoadAfterSet(old, cfg, name)
	if fault, ok := errors.AsType[instance.TLSError](err); ok {
		p.pooler.Log.Error(instance.TLSFailed, zap.Error(fault.Cause))
		warning = err.Error() + "; the earlier TLS settings stay in use"
		next.TLS = old.TLS
	} else if err != nil {
		return "", err
	}
	p.configure(next)
	p.onReload(cfg)
	return warning, nil
}

// configure puts a configuration in force.
func (p *Proxy) configure(cfg *instance.Config) {
	for _, warning := range cfg.Auth.Warnings() {
		p.pooler.Log.Warn(warning)
	}
	p.expiries.Check(p.pooler.Log, cfg, time.Now())
	p.peers.Configure(cfg.Config)
	p.registry.Configure(cfg, p.relay.Reroute)
	p.relay.CheckHosts()
	p.registry.CheckListenerHosts()
}
