// Package docker drives the docker and Compose commands. It never pulls.
package docker

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// timeout bounds a command, since one that is under way is not interrupted.
	timeout = 5 * time.Minute
	// maxStderr is how many bytes of a command's standard error an error quotes.
	maxStderr = 1024
	orElse    = "or use the namespaces back end, which needs root, or the process back end, which needs nothing."
)

// Run runs docker and returns its standard output. If it exits with a failure, the error wraps an [exec.ExitError].
func Run(stdin io.Reader, args ...string) (string, error) {
	return run(stdin, append([]string{"docker"}, args...))
}

// run shields the command from Ctrl-C: the daemon would go on with a request
// whose client was gone, and make something after the clean-up had looked.
func run(stdin io.Reader, argv []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Run(); err != nil {
		said := strings.Join(strings.Fields(stderr.String()), " ")
		said = strings.TrimSuffix(said[max(0, len(said)-maxStderr):], ".")
		return "", fault.New(fault.Failed, "%s failed: %s", argv[0], cmp.Or(said, err.Error())).Wrap(err)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Check returns an error unless this user can reach Docker's daemon.
func Check() error {
	if _, err := exec.LookPath("docker"); err != nil {
		return fault.New(fault.Failed, "the compose back end needs Docker, and docker is not in the PATH").Fix("Install Docker, " + orElse)
	}
	if _, err := Run(nil, "version", "--format", "{{.Server.Version}}"); err != nil {
		return fault.New(fault.Failed, "the compose back end cannot reach Docker's daemon: %v", err).
			Fix("Start it and let this user use it, " + orElse)
	}
	return nil
}

// FindCompose checks Docker, and returns the start of a Compose command line.
func FindCompose() ([]string, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	if _, err := Run(nil, "compose", "version"); err == nil {
		return []string{"docker", "compose"}, nil
	}
	if _, err := exec.LookPath("docker-compose"); err == nil {
		return []string{"docker-compose"}, nil
	}
	return nil, fault.New(fault.Failed, "the compose back end needs Docker Compose, which is not installed").Fix("Install it, " + orElse)
}

// Project is a Compose project with an image of its own.
type Project struct {
	Compose           []string // from FindCompose
	Name, File, Image string
}

// Run runs Compose on the project.
func (p Project) Run(args ...string) (string, error) {
	return run(nil, slices.Concat(p.Compose, []string{"--project-name", p.Name, "--file", p.File}, args))
}

// Containers returns the ID of each service's container.
func (p Project) Containers() (map[string]string, error) {
	list, err := Run(nil, "ps", "--all", "--filter", "label=com.docker.compose.project="+p.Name,
		"--format", `{{.Label "com.docker.compose.service"}} {{.ID}}`)
	ids := map[string]string{}
	for line := range strings.Lines(list) {
		service, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		ids[service] = id
	}
	return ids, err
}

// Remove removes the containers, the volumes and the image, or those that exist.
func (p Project) Remove() error {
	if _, err := p.Run("down", "--volumes", "--timeout", "0"); err != nil {
		return err
	}
	if found, err := Run(nil, "images", "--quiet", p.Image); err != nil || found == "" {
		return err
	}
	_, err := Run(nil, "rmi", p.Image)
	return err
}
