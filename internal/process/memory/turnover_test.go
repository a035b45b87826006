package memory

import "testing"

func TestSweepsComeLessOftenAsConnectionsGrow(t *testing.T) {
	const connections = 20_000
	var exited int64
	swept := 0 // Each sweep goes through every connection.
	for running := range connections {
		exited++
		if manyHaveExited(exited, running) {
			exited = 0
			swept += running
		}
	}
	if swept == 0 || swept > 3*connections {
		t.Errorf("sweeps went through %d connections while %d were added", swept, connections)
	}
}
