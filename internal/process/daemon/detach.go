package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// Go cannot fork, so a daemon is the same program run again. The marker in its environment tells it
// that a parent waits on a pipe, for a report that it is ready or else the reason why not.
const (
	detachedEnv = "_POOLER_DETACHED=1"
	pipeFD      = 3
	readyReport = "ready"
)

// Detach runs this program again in the background. It returns when that process serves, or with its error.
func Detach(args, environ []string) error {
	program, err := startedAs()
	if err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	child := exec.Command(program, args...)
	child.Args[0] = os.Args[0]
	child.Env = append(slices.Clone(environ), detachedEnv)
	child.ExtraFiles = []*os.File{writer}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(child.Start(), writer.Close()); err != nil {
		return err
	}
	report, err := io.ReadAll(reader)
	if err != nil || string(report) == readyReport {
		return err
	}
	_ = child.Wait() // It failed, and the report or its exit status says why.
	if len(report) == 0 {
		return fmt.Errorf("the background process ended: %v", child.ProcessState)
	}
	return errors.New(string(report))
}

// startedAs returns the path that this program was started by, which may be a link. The kernel names a process after
// that path, and scripts look for the name.
func startedAs() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	given, err := exec.LookPath(os.Args[0])
	if err == nil && isSameFile(given, program) {
		return given, nil
	}
	return program, nil // The caller chooses the first argument, so it may name anything.
}

func isSameFile(one, other string) bool {
	first, err := os.Stat(one)
	if err != nil {
		return false
	}
	second, err := os.Stat(other)
	return err == nil && os.SameFile(first, second)
}

// A Parent is the process that waits in Detach. A nil Parent ignores reports.
type Parent struct{ pipe *os.File }

// WaitingParent returns nil unless Detach started this process.
func WaitingParent(environ []string) *Parent {
	if !slices.Contains(environ, detachedEnv) {
		return nil
	}
	syscall.CloseOnExec(pipeFD) // Otherwise a password command would keep the parent waiting.
	return &Parent{os.NewFile(pipeFD, "parent")}
}

// Report gives Detach its result. Only the first report counts.
func (p *Parent) Report(failure error) {
	if p == nil {
		return
	}
	report := readyReport
	if failure != nil {
		report = failure.Error()
	}
	_, _ = p.pipe.WriteString(report) // a parent that has gone needs no answer
	_ = p.pipe.Close()
}
