package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
)

// Command runs a declared command in dir, with no shell. Its TMPDIR is a fresh
// folder under scratch, and the processes that it starts end with the call.
//
// It returns nil, a [*Failure], ctx's cause, the error of Stdin or Stdout, or
// this node's own failure to make a folder or a pipe.
func Command(ctx context.Context, c job.Command, dir, scratch string, call Call) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(call.Args) > 0 && !c.TakesArgs() {
		return failure("the command %s takes no arguments on this node", c.Name)
	}
	path, err := program(c, dir)
	if err != nil {
		return failure("could not start: %v", err)
	}
	tmp, err := makeTemp(scratch)
	if err != nil {
		return fmt.Errorf("making a scratch folder: %w", err)
	}
	defer removeTemp(tmp)

	cmd := &exec.Cmd{Path: path, Args: c.Run, Dir: dir}
	if i := slices.Index(c.Run, job.ArgsPlaceholder); i > 0 {
		cmd.Args = slices.Concat(c.Run[:i], call.Args, c.Run[i+1:])
	}
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGED_") })
	cmd.Env = append(cmd.Env, "EDGED_UNIT="+call.Unit, "TMPDIR="+tmp, tmpVariable+"="+tmp)

	call.Timeout = lesser(call.Timeout, c.Timeout)
	r := begin(ctx, call)
	return r.end(r.execute(cmd, tmp))
}

// Installed returns why the command's program cannot be found or run, or nil.
func Installed(c job.Command, dir string) error {
	_, err := program(c, dir)
	return err
}

// program returns the path of a command's executable.
func program(c job.Command, dir string) (path string, err error) {
	if len(c.Run) == 0 {
		return "", errors.New("the command names no program")
	}
	path = c.Run[0]
	if strings.Contains(path, "/") && !filepath.IsAbs(path) {
		path, err = filepath.Abs(filepath.Join(dir, path))
		if err != nil {
			return "", err
		}
	}
	path, err = exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.Run[0], fault.Reason(err))
	}
	return path, nil
}

func makeTemp(scratch string) (string, error) {
	scratch, err := filepath.Abs(scratch)
	if err == nil {
		err = os.MkdirAll(scratch, 0o700)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(scratch, "tmp")
}

// removeTemp removes a folder that commands have used, whatever modes they left in it.
func removeTemp(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// The program left a folder that cannot be written.
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
