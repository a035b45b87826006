package prepared

import (
	"pooler/internal/sql/settings"
)

// Snapshot is one statement as plain data. It is part of the takeover format, so a field is never renamed or reused.
type Snapshot struct {
	// Name is empty for the unnamed statement.
	Name string
	// Body is its Parse message after the name. If that is empty, Source is its PREPARE command.
	Body, Source string
	Context      map[string]string

	Described           bool
	Parameters, Columns string
}

// Snapshot describes the client's statements.
func (c *Client) Snapshot() (snapshots []Snapshot) {
	for _, st := range c.named {
		snapshots = append(snapshots, st.snapshot())
	}
	if c.unnamed != nil {
		snapshots = append(snapshots, c.unnamed.snapshot())
	}
	return snapshots
}

func (st *Statement) snapshot() Snapshot {
	snapshot := Snapshot{Name: st.name, Source: st.source, Context: st.id.context.Map(), Described: st.shape.known()}
	if !st.fromSQL {
		snapshot.Body = st.definition()
	}
	if snapshot.Described {
		snapshot.Parameters, snapshot.Columns = st.shape.parameters.Value(), st.shape.columns.Value()
	}
	return snapshot
}

// Restore takes the statements that the client prepared in another process.
func (c *Client) Restore(snapshots []Snapshot) {
	for _, from := range snapshots {
		st := &Statement{name: from.Name, id: identity{context: settings.Of(from.Context)}, fromSQL: from.Body == "", source: from.Source}
		if from.Name == "" {
			st.unnamed = []byte(from.Body)
			c.unnamed = st
		} else {
			st.id = newIdentity(from.Body, st.id.context)
			c.add(st)
			c.renames = true
		}
		if from.Described {
			st.shape = newShape([]byte(from.Parameters), []byte(from.Columns))
		}
		c.scanAgain(st)
	}
}
