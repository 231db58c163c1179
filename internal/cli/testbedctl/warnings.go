package testbedctl

import (
	"context"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/testbed"
)

// warnings says where a testbed that is up falls short of its topology.
func (h *handler) warnings(ctx context.Context) (warnings []string) {
	if h.options.Backend == testbed.InProcess && slices.ContainsFunc(h.topology.Nodes, func(n testbed.Node) bool { return n.CPUs > 0 || n.Memory > 0 }) {
		warnings = append(warnings, "the process back end does not enforce caps on CPU and memory")
	}
	if h.options.Backend != testbed.Namespaces && slices.ContainsFunc(h.topology.Nodes, func(n testbed.Node) bool { return n.Disk > 0 }) {
		warnings = append(warnings, "only the namespaces back end gives a node a disk of its own")
	}
	if h.options.NoDaemons {
		return warnings
	}
	for _, n := range h.topology.Nodes {
		problems, err := h.tableProblems(ctx, n.Name)
		if err != nil && ctx.Err() == nil {
			problems = []string{"the tables could not be checked: " + fault.From(err).Cause}
		}
		for _, problem := range problems {
			warnings = append(warnings, "on node "+n.Name+", "+problem)
		}
	}
	return warnings
}

func (h *handler) tableProblems(ctx context.Context, node string) ([]string, error) {
	dir := h.cluster.Dir(node)
	if dir == "" { // in a volume, so its socket is out of reach
		var said strings.Builder
		status := h.cluster.Command(ctx, node, "edged", "status")
		status.Stderr = &said
		err := status.Run()
		return output.WarningsIn(said.String()), err
	}
	client, err := api.NewClient(dir)
	if err != nil {
		return nil, err
	}
	status, err := client.Status(ctx)
	return status.TableProblems, err
}
