package discovery

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

const (
	roleVariable = "EDGED_TEST_MDNS_ROLE"
	peerVariable = "EDGED_TEST_MDNS_DIR"
	cannotMark   = "no namespaces: "
)

// TestMDNS runs itself twice more, each time in a new network namespace: as "left",
// which starts "right" and lays a veth between them. No packet can reach a real
// network. Both nodes start before that link exists, as a daemon may at boot,
// and right is to listen on an address that it does not have yet.
func TestMDNS(t *testing.T) {
	testenv.Long(t)
	switch os.Getenv(roleVariable) {
	case "left":
		mdnsLeft(t)
	case "right":
		mdnsRight(t)
	default:
		t.Parallel()
		cmd := inNamespace(t.Context(), "left")
		if os.Getuid() != 0 {
			cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		}
		out, err := cmd.CombinedOutput()
		_, reason, cannot := strings.Cut(string(out), cannotMark)
		if cmd.ProcessState == nil {
			reason, cannot = err.Error(), true
		}
		if cannot && os.Getenv("CI") != "true" {
			t.Skipf("this needs network namespaces, veth and iproute2: %s", reason)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
}

func inNamespace(ctx context.Context, role string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestMDNS$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return cmd
}

func ip(t *testing.T, commands ...string) {
	t.Helper()
	for _, args := range commands {
		if out, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Fatalf("%sip %s: %v %s", cannotMark, args, err, out)
		}
	}
}

func startBrowsing(t *testing.T, name, dir, listen string) *node {
	n := &node{t: t, name: name, dir: dir, listen: listen, realNetwork: true, config: Config{MDNS: true}}
	return n.run()
}

func mdnsLeft(t *testing.T) {
	cluster, dirs := meshtest.NewCluster(), map[string]string{"left": t.TempDir(), "right": t.TempDir()}
	for name, dir := range dirs {
		if err := state.Folder(dir).IdentityFile().Save(cluster.Identity(t, privacy.Member{Name: name})); err != nil {
			t.Fatal(err)
		}
	}
	user := cluster.User(t, privacy.Member{Name: "ana"})
	ip(t, "link set lo up", "link add left type veth peer name right")
	left := startBrowsing(t, "left", dirs["left"], mesh.DefaultListen)

	right := inNamespace(t.Context(), "right")
	right.Env = append(right.Env, peerVariable+"="+dirs["right"])
	right.Stdout, right.Stderr = os.Stdout, os.Stderr
	tell, err := right.StdinPipe()
	if err == nil {
		err = right.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	ip(t, "link set right netns "+strconv.Itoa(right.Process.Pid), "addr add 192.0.2.1/24 dev left", "link set left up")
	fmt.Fprintln(tell, "plugged in")

	left.awaitOffer("right", "right")
	meshtest.Eventually(t, "right advertises its new address", func() bool {
		return slices.Equal(left.adverts.get("right").Addrs, []string{"192.0.2.2:7420"})
	})

	// A user that knows no address, and no node's name either.
	client, err := StartClient(Config{Mesh: meshtest.Start(t, mesh.Config{Identity: user}), Dir: t.TempDir(), MDNS: true})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	meshtest.Eventually(t, "the user finds right", func() bool {
		n, _ := client.Snapshot().Node("right")
		return n.Alive
	})
	tell.Close()
	if err := right.Wait(); err != nil {
		t.Error(err)
	}
}

func mdnsRight(t *testing.T) {
	ip(t, "link set lo up")
	right := startBrowsing(t, "right", os.Getenv(peerVariable), "192.0.2.2:7420")
	told := bufio.NewReader(os.Stdin)
	if _, err := told.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	ip(t, "addr add 192.0.2.2/24 dev right", "link set right up")
	right.awaitOffer("left", "left")
	_, _ = io.Copy(io.Discard, told)
}

func TestMDNSAnswersAreDialledOnlyOnOurOwnSubnets(t *testing.T) {
	subnets := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8"), netip.MustParsePrefix("192.0.2.1/24")}
	got := onLink([]string{"127.0.0.1:7420", "192.0.2.9:7420", "198.51.100.1:7420"}, subnets)
	if !slices.Equal(got, []string{"192.0.2.9:7420"}) {
		t.Errorf("would dial %v", got)
	}
}
