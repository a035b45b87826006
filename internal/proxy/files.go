package proxy

import (
	"time"

	"pooler/internal/process/filewatch"
	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
)

// fileWatch puts changed auth and TLS files in force, and warns of certificates that expire. It is no part of the
// janitor, because a file system may hang.
type fileWatch struct {
	proxy   *Proxy
	watcher *filewatch.Watcher
}

func watchFiles(p *Proxy) {
	f := fileWatch{p, filewatch.New(p.pooler.Log)}
	for wait.For(p.pooler.Context, time.After(f.watcher.Pause())) {
		_ = panics.Catch(p.pooler.Log, f.check)
	}
}

func (f fileWatch) check() {
	p := f.proxy
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	f.watcher.Begin(time.Now())
	if next := p.pooler.Reread(f.watcher, p.pooler.Config()); next != nil {
		p.configure(next)
	}
	p.expiries.Check(p.pooler.Log, p.pooler.Config(), time.Now())
}
