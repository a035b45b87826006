package prepared

import "pooler/internal/sql/sqlscan"

// Prepared records a PREPARE command that has succeeded.
func (b *Backend) Prepared(op *sqlscan.Op) {
	st := &Statement{name: op.Name, id: identity{context: b.context()}, fromSQL: true, source: op.Text, catalog: b.client.scan.Catalog}
	if op.Body != nil {
		st.effects = op.Body.Effects()
	}
	b.client.add(st)
	if b.client.renames {
		b.addAlias(st)
		b.undescribed = append(b.undescribed, st)
	}
}

// Deallocated records a DEALLOCATE command that has succeeded.
func (b *Backend) Deallocated(name string) {
	b.client.remove(name)
	delete(b.aliases, name)
}

// DeallocatedAll records DEALLOCATE ALL or DISCARD ALL. If that was our own, the client keeps its statements.
func (b *Backend) DeallocatedAll(byClient bool) {
	b.cache.clear()
	b.aliases, b.undescribed, b.own = nil, nil, nil
	if byClient {
		b.client.named, b.client.sourceless = nil, 0
	}
}

// HasUndescribed reports whether DescribePrepared has work to do.
func (b *Backend) HasUndescribed() bool { return len(b.undescribed) > 0 }

// DescribePrepared learns the shapes of the statements that PREPARE has made, so that no other backend changes them.
func (b *Backend) DescribePrepared(out Sender) {
	for _, st := range b.undescribed {
		describeStatement(st.name, Pending{change: learnShape, statement: st}, out)
		out.Sync()
	}
	b.undescribed = nil
}

// Adopt follows the commands that ran inside a block or a function, where no command tag shows them. The server has
// listed its statements, with their PREPARE commands, by name. The candidates are the commands that may have run.
func (b *Backend) Adopt(listed map[string]string, candidates []sqlscan.Op) {
	byName := map[string]sqlscan.Op{}
	for _, op := range candidates {
		if _, several := byName[op.Name]; several {
			op.Text = "" // Any of them may have run.
		}
		byName[op.Name] = op
	}
	for name, source := range listed {
		op, isCandidate := byName[name]
		op.Name = name
		// The source tells whether a block has put a new statement in the place of an older one.
		if b.client.named[name] == nil || isCandidate && (op.Text == "" || op.Text == source) {
			b.Prepared(&op)
		}
	}
	for name, a := range b.aliases {
		if _, present := listed[name]; present {
			continue
		}
		delete(b.aliases, name)
		if a.owner != nil && a.owner == b.client.named[name] {
			b.client.remove(name)
		}
	}
}
