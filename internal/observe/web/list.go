package web

// maxRows bounds each list, and so an answer's size.
const maxRows = 50

type list[Row any] struct {
	Rows  []Row `json:"rows"` // Rows has the most pressing first.
	Total int   `json:"total"`
}

// listOf lists the first of the rows that keep accepts, and counts them all.
func listOf[Row any](all []Row, keep func(Row) bool) list[Row] {
	kept := list[Row]{Rows: []Row{}}
	for _, row := range all {
		if !keep(row) {
			continue
		}
		kept.Total++
		if len(kept.Rows) < maxRows {
			kept.Rows = append(kept.Rows, row)
		}
	}
	return kept
}

func convert[From, Row any](all []From, row func(From) Row) []Row {
	rows := make([]Row, len(all))
	for i := range all {
		rows[i] = row(all[i])
	}
	return rows
}
