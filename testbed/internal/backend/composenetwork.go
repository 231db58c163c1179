package backend

import (
	"cmp"
	"encoding/json"
	"errors"
	"os/exec"
	"time"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
)

const (
	// shaperStartTimeout is how long a command waits for the shaper to listen.
	shaperStartTimeout = 30 * time.Second
	shaperRetry        = 50 * time.Millisecond
)

// composeNetwork works the links as a person would, by `edged testbed` in the shaper's container.
type composeNetwork struct {
	nodes []Node
	// service names the shaper in errors, and shaper is its container's ID.
	service, shaper string
}

func (n composeNetwork) SetShape(a, b int, shape shaper.Shape) error {
	delay, rate, loss := shape.Text()
	_, err := n.run("link", n.nodes[a].Name, n.nodes[b].Name, "--delay", delay, "--rate", rate, "--loss", loss)
	return err
}

func (n composeNetwork) SetCut(a int, others []int, cut bool) error {
	args := []string{"heal", n.nodes[a].Name}
	if cut {
		args[0] = "cut"
	}
	for _, b := range others {
		args = append(args, n.nodes[b].Name)
	}
	_, err := n.run(args...)
	return err
}

func (n composeNetwork) Links() ([]Link, error) {
	text, err := n.run("links", "--format", "json")
	if err != nil {
		return nil, err
	}
	var rows []struct {
		From, To, Delay, Rate, Loss string
		Cut                         bool
		Bytes, Packets, Dropped     int64
	}
	if err := json.Unmarshal([]byte(text), &rows); err != nil {
		return nil, err
	}
	var all []Link
	for _, r := range rows {
		state := shaper.State{Cut: r.Cut, Bytes: r.Bytes, Packets: r.Packets, Dropped: r.Dropped}
		if err := cmp.Or(state.Set("delay", r.Delay), state.Set("rate", r.Rate), state.Set("loss", r.Loss)); err != nil {
			return nil, err
		}
		all = append(all, Link{r.From, r.To, state})
	}
	return all, nil
}

// run returns what a subcommand of `edged testbed` printed.
func (n composeNetwork) run(args ...string) (string, error) {
	deadline := time.Now().Add(shaperStartTimeout)
	for {
		out, err := docker.Run(nil, append([]string{"exec", n.shaper, "edged", "testbed"}, args...)...)
		if err == nil {
			return out, nil
		}
		if _, ended := containerPID(n.shaper); ended != nil {
			return "", About(n.service, ended)
		}
		exit, exited := errors.AsType[*exec.ExitError](err)
		if !exited || exit.ExitCode() != int(fault.Unreachable) || time.Now().After(deadline) {
			return "", About(n.service, err)
		}
		time.Sleep(shaperRetry)
	}
}
