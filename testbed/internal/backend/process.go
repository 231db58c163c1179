package backend

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// process is a daemon that cannot outlive this program.
type process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

func startProcess(cmd *exec.Cmd, log *os.File) (*process, error) {
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own, so that Ctrl-C reaches only the testbed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p := &process{cmd: cmd, log: log.Name(), done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.done)
		// Pdeathsig fires when the parent thread ends, so keep that thread until the child has.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState has the outcome
		}
	}()
	return p, <-started
}

// ended returns nil while the process runs.
func (p *process) ended() error {
	select {
	case <-p.done:
		return daemonEnded(p.cmd.ProcessState.String(), readTail(p.log))
	default:
		return nil
	}
}

func readTail(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-maxLogTail, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(f, maxLogTail))
	return string(text)
}

func (p *process) stop(kill bool) (err error) {
	if !kill {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended by itself
		select {
		case <-p.done:
		case <-time.After(stopTimeout):
			err = fault.New(fault.Failed, "its daemon did not stop within %v, and was killed", stopTimeout).Fix("See %s.", p.log)
		}
	}
	_ = p.cmd.Process.Kill()
	<-p.done
	return err
}
