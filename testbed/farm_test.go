package testbed

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/dev/testenv"
)

const farm = "../examples/farm"

func shippedCompose(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(farm, "compose.yaml"))
	must(t, err)
	return string(text)
}

func TestTheShippedComposeFileIsCurrent(t *testing.T) {
	topology, err := Load(filepath.Join(farm, "topology.toml"))
	must(t, err)
	text, err := topology.ComposeFile(farm, docker.Image)
	must(t, err)
	if string(text) != shippedCompose(t) {
		t.Error("run: go run ./cmd/edged testbed compose examples/farm/topology.toml")
	}
}

// eventually is for conditions that take a run of docker to check.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// It works the file as a person would, and not through a Cluster.
func TestTheShippedComposeCluster(t *testing.T) {
	testenv.Long(t)
	needSQL(t)
	command, edged := testenv.NeedCompose(t), binary(t)
	t.Parallel()
	// In a copy and under its own names, so as not to disturb a farm that is up.
	dir, name := t.TempDir(), "edged-farm-"+strings.ToLower(rand.Text()[:8])
	must(t, os.CopyFS(dir, os.DirFS(farm)))
	project := docker.Project{Compose: command, Name: name, Image: docker.Image + ":" + name}
	project.File = write(t, dir, "compose.yaml", strings.ReplaceAll(shippedCompose(t), docker.Image, project.Image))
	t.Cleanup(func() { must(t, project.Remove()) })
	expect(t, exec.Command(edged, "testbed", "image", "--image", project.Image), 0, "Built")
	_, err := project.Run("up", "--detach")
	must(t, err)
	containers, err := project.Containers()
	must(t, err)
	inspect := func(format, service string) string {
		out, err := docker.Run(nil, "inspect", "--format", format, containers[service])
		must(t, err)
		return out
	}
	for _, service := range []string{"office", "barn", "north", "south", "shop", "links"} {
		eventually(t, service+" is healthy", func() bool { return inspect("{{.State.Health.Status}}", service) == "healthy" })
	}
	if got := inspect("{{.HostConfig.NanoCpus}} {{.HostConfig.Memory}}", "north"); got != "500000000 536870912" {
		t.Errorf("north is capped at %s", got)
	}

	on := func(service string, args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "docker", slices.Concat([]string{"exec", containers[service], "edged"}, args)...)
	}
	query := []string{"query", "--format", "csv", `SELECT crop, count(*) AS n FROM readings JOIN fields USING (field)
		WHERE crop IN (SELECT crop FROM sales) GROUP BY ALL ORDER BY ALL`}
	const answer = "crop,n\napples,30\nbarley,30\noats,60\nwheat,60\n"
	answered := func() bool {
		cmd := on("office", query...)
		out, err := cmd.Output()
		if cmd.ProcessState.ExitCode() != 4 && string(out) != answer {
			t.Fatalf("got %q: %v", out, err)
		}
		return err == nil
	}
	expect(t, on("office", query...), 0, answer)
	expect(t, on("shop", query...), 3, "refused")

	expect(t, on("links", "testbed", "cut", "north"), 0, "")
	expect(t, on("office", query...), 4, "north")
	expect(t, on("links", "testbed", "heal", "north"), 0, "")
	eventually(t, "the healed node answers", answered)

	// The nodes plug themselves into a new shaper, which keeps their identities.
	_, err = docker.Run(nil, "restart", containers["links"])
	must(t, err)
	eventually(t, "the new shaper carries the query", answered)
}
