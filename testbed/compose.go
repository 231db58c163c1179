package testbed

import (
	"bytes"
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
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
)

// compose is the back end whose hosts are containers. Its shaper is in one more.
type compose struct {
	cluster    *Cluster
	containers map[string]string // by service
}

func (c *Cluster) useCompose(ctx context.Context) error {
	if c.options.Binary == "" {
		return errNoBinary
	} else if c.options.NoDaemons {
		return fault.New(fault.Invalid, "a container cannot be up without its daemon").Fix("Use the namespaces back end.")
	}
	name := "edged-" + strings.ToLower(rand.Text()[:8])
	project := docker.Project{Name: name, Image: docker.Image + ":" + name, File: filepath.Join(c.options.Dir, "compose.yaml")}
	file, err := c.topology.ComposeFile(c.options.Dir, project.Image)
	if err != nil {
		return err
	}
	if project.Compose, err = docker.FindCompose(); err != nil {
		return err
	}
	b := &compose{cluster: c}
	c.hosts, c.network = b, b
	for _, step := range []func() error{
		func() error { return os.WriteFile(project.File, file, 0o600) },
		func() error { return rig.Made{Project: &project}.Record(c.options.Dir) },
		func() error { return docker.Build(project.Image, c.options.Binary, c.options.Programs) },
		func() error { return explainDocker(project.Run("up", "--detach")) },
		func() (err error) { b.containers, err = project.Containers(); return err },
	} {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func explainDocker(_ string, err error) error {
	if err != nil && strings.Contains(err.Error(), "/dev/net/tun") {
		return fault.New(fault.Failed, "the compose back end needs the TUN device: %v", err).Fix("Run `modprobe tun`, " + orInProcess)
	}
	return err
}

func (b *compose) container(node int) string { return b.containers[b.cluster.name(node)] }

func (b *compose) start(_ context.Context, node int) error {
	return explainDocker(docker.Run(nil, "start", b.container(node)))
}

func (b *compose) stop(node int, kill bool) error {
	if kill {
		// It fails only for a container that has ended, and stop then waits for either.
		_, _ = docker.Run(nil, "kill", b.container(node))
	}
	_, err := docker.Run(nil, "stop", "-t", strconv.Itoa(int(stopTimeout.Seconds())), b.container(node))
	return err
}

func (b *compose) reload(node int) error {
	_, err := docker.Run(nil, "kill", "--signal", "HUP", b.container(node))
	return err
}

func (b *compose) freeze(node int, frozen bool) error {
	verb := "unpause"
	if frozen {
		verb = "pause"
	}
	_, err := docker.Run(nil, verb, b.container(node))
	return err
}

func (b *compose) running(node int) (int, error) { return containerPID(b.container(node)) }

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

func (b *compose) meets(_ context.Context, node int, peers []string) error {
	_, err := docker.Run(nil, append([]string{"exec", b.container(node), "edged", "testbed", "met"}, peers...)...)
	return err
}

func (b *compose) command(node int, argv []string) (line, env []string) {
	return append([]string{"docker", "exec", "--interactive", b.container(node)}, argv...), nil
}

// close leaves the project to rig.Sweep.
func (*compose) close() error { return nil }

// call passes a request to the shaper's container.
func (b *compose) call(req rig.Request) (rig.Reply, error) {
	text, err := json.Marshal(req)
	if err != nil {
		return rig.Reply{}, err
	}
	service := b.cluster.topology.linksService()
	reply, err := docker.Run(bytes.NewReader(text), "exec", "--interactive", b.containers[service], "edged", "testbed", "relay")
	if err != nil {
		if _, ended := containerPID(b.containers[service]); ended != nil {
			err = ended
		}
		return rig.Reply{}, about(service, err)
	}
	return rig.ReadReply(strings.NewReader(reply))
}

func (b *compose) names(first int, others ...int) []string {
	names := []string{b.cluster.name(first)}
	for _, node := range others {
		names = append(names, b.cluster.name(node))
	}
	return names
}

func (b *compose) set(from, to int, shape Shape) error {
	delay, rate, loss := rig.ShapeText(shaper.Shape(shape))
	_, err := b.call(rig.Request{Op: rig.OpLink, Nodes: b.names(from, to), Shape: map[string]string{"delay": delay, "rate": rate, "loss": loss}})
	return err
}

func (b *compose) setCut(from int, others []int, cut bool) error {
	req := rig.Request{Op: rig.OpHeal, Nodes: b.names(from, others...)}
	if cut {
		req.Op = rig.OpCut
	}
	_, err := b.call(req)
	return err
}

func (b *compose) traffic() ([]Traffic, error) {
	reply, err := b.call(rig.Request{Op: rig.OpLinks})
	var all []Traffic
	for _, l := range reply.Links {
		all = append(all, trafficOf(l.From, l.To, l.State))
	}
	return all, err
}
