package backend

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/sweep"
)

// compose is the back end whose hosts are containers. They have no Docker network: each lends
// a TUN device to one more, which runs the shaper outside every node's caps.
type compose struct {
	composeNetwork
	containers map[string]string // by service
}

// ComposeOptions describes a Compose project.
type ComposeOptions struct {
	// File returns the Compose file that runs an image.
	File func(image string) ([]byte, error)
	// Shaper names the service that carries the packets.
	Shaper string
	// Programs names those of this machine, beside edged, that the image is to have.
	Programs []string
}

// Compose builds an image, and starts a container for each node, with its daemon.
func Compose(ctx context.Context, folders Folders, o ComposeOptions) (Hosts, error) {
	name := "edged-" + strings.ToLower(rand.Text()[:8])
	image := docker.Image + ":" + name
	file, err := o.File(image)
	if err != nil {
		return nil, err
	}
	program, err := docker.FindCompose()
	if err != nil {
		return nil, err
	}
	project := docker.Project{Compose: program, Name: name, Image: image, File: filepath.Join(folders.Root, "compose.yaml")}
	for _, step := range []func() error{
		func() error { return os.WriteFile(project.File, file, 0o600) },
		func() error { return sweep.Manifest{Project: &project}.Record(folders.Root) },
		func() error { return docker.Build(image, folders.Binary, o.Programs) },
		func() error { return explainDocker(project.Run("up", "--detach")) },
	} {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := step(); err != nil {
			return nil, err
		}
	}
	containers, err := project.Containers()
	if err != nil {
		return nil, err
	}
	return &compose{composeNetwork{nodes: folders.Nodes, service: o.Shaper, shaper: containers[o.Shaper]}, containers}, nil
}

func (b *compose) container(node int) string { return b.containers[b.nodes[node].Name] }

// explainDocker has only Docker's words to go by.
func explainDocker(_ string, err error) error {
	if err != nil && strings.Contains(err.Error(), netns.TUNPath) {
		return fault.New(fault.Failed, "the compose back end needs the TUN device: %v", err).Fix("Run `modprobe tun`, " + orInProcess)
	}
	return err
}

func (b *compose) Start(_ context.Context, node int) error {
	return explainDocker(docker.Run(nil, "start", b.container(node)))
}

func (b *compose) Stop(node int, kill bool) error {
	if kill {
		// It fails only for a container that has ended, and stop then waits for either.
		_, _ = docker.Run(nil, "kill", b.container(node))
	}
	_, err := docker.Run(nil, "stop", "-t", strconv.Itoa(int(stopTimeout.Seconds())), b.container(node))
	return err
}

func (b *compose) Reload(node int) error {
	_, err := docker.Run(nil, "kill", "--signal", "HUP", b.container(node))
	return err
}

func (b *compose) Freeze(node int, frozen bool) error {
	verb := "unpause"
	if frozen {
		verb = "pause"
	}
	_, err := docker.Run(nil, verb, b.container(node))
	return err
}

func (b *compose) PID(node int) (int, error) { return containerPID(b.container(node)) }

func containerPID(id string) (int, error) {
	text, err := docker.Run(nil, "inspect", "--format", "{{json .State}}", id)
	var state struct{ Pid, ExitCode int }
	if err == nil {
		err = json.Unmarshal([]byte(text), &state)
	}
	if err != nil || state.Pid != 0 {
		return state.Pid, err
	}
	log, _ := exec.Command("docker", "logs", "--tail", "10", id).CombinedOutput()
	return 0, daemonEnded(fmt.Sprintf("exit status %d", state.ExitCode), string(log))
}

func (b *compose) Met(_ context.Context, node int, peers []string) error {
	_, err := docker.Run(nil, append([]string{"exec", b.container(node), "edged", "testbed", "met"}, peers...)...)
	return err
}

func (b *compose) Command(ctx context.Context, node int, argv []string) *exec.Cmd {
	return command(ctx, append([]string{"docker", "exec", "--interactive", b.container(node)}, argv...), nil)
}

func (*compose) Close() error { return nil }
