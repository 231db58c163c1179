package offload

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/testbed"
)

// serveSSH starts a server on each worker's host, and returns the command line that
// reaches one by name over a connection that is already open.
func serveSSH(c bed) string {
	b := c.b
	// Not the benchmark's own folder, whose path is too long for a socket.
	dir, err := os.MkdirTemp("", "ssh")
	must(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	key := filepath.Join(dir, "key")
	timed(b, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key))
	must(b, os.MkdirAll("/run/sshd", 0o755))
	sshd, _ := exec.LookPath("sshd")
	client := fmt.Sprintf("IdentityFile %s\nUserKnownHostsFile %s/known\nStrictHostKeyChecking accept-new\nLogLevel error\nConnectionAttempts 10\n"+
		"ControlMaster auto\nControlPersist yes\nControlPath %[2]s/%%n\n", key, dir)
	for _, name := range workers {
		// A home of its own keeps this machine's start-up files out of each session.
		server := c.on(name, sshd, "-D", "-f", "/dev/null", "-h", key, "-o", "ListenAddress="+c.Addr(name).String(), "-o", "PidFile=none",
			"-o", "AuthorizedKeysFile="+key+".pub", "-o", "StrictModes=no", "-o", "PasswordAuthentication=no", "-o", "SetEnv=HOME="+dir)
		must(b, server.Start())
		b.Cleanup(func() { _ = server.Wait() })
		client += fmt.Sprintf("Host %s\nHostName %v\n", name, c.Addr(name))
	}
	config := filepath.Join(dir, "config")
	must(b, os.WriteFile(config, []byte(client), 0o600))
	for _, name := range workers {
		// The master outlives this command, so it must hold no pipe of ours.
		must(b, c.on("home", "ssh", "-F", config, name, "true").Run())
	}
	return "ssh -F " + config
}

func BenchmarkAgainstParallel(b *testing.B) {
	need(b, "parallel", "sshd", "ssh", "ssh-keygen")
	for _, c := range []struct {
		name, script string
		units, size  int
	}{{"large", "sha256sum; sleep 0.5", 100, 1e6}, {"tiny", "sha256sum", 2000, 200}} {
		b.Run(c.name, func(b *testing.B) {
			cluster, input := up(b, wifi, staffed(c.script), testbed.Options{}), noise(b, c.units, c.size)
			ssh := serveSSH(cluster)
			var ours, theirs time.Duration
			for b.Loop() {
				output := b.TempDir()
				ours += cluster.job(input, output, "--command", "work")
				check(b, input, output, digest)

				// Each job slot has one worker, and streams its file: no rsync, and one session for a unit.
				output = b.TempDir()
				names, _ := filepath.Glob(filepath.Join(input, "*"))
				cmd := cluster.on("home", "parallel", "--will-cite", "--jobs", "3", fmt.Sprintf("%s w{%%} '%s' < {} > %s/{/}.out", ssh, c.script, output))
				cmd.Stdin, cmd.Env = strings.NewReader(strings.Join(names, "\n")), append(cmd.Env, "HOME="+b.TempDir())
				theirs += timed(b, cmd)
				check(b, input, output, digest)
			}
			b.ReportMetric(ours.Seconds()/float64(b.N), "edged-s")
			b.ReportMetric(theirs.Seconds()/float64(b.N), "parallel-s")
		})
	}
}
