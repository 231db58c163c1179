//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
)

// installation is Debian's PostgreSQL. It refuses to run as root, so it runs as the package's user.
type installation struct {
	bin, version string
	uid, gid     int
}

func findPostgres(ctx context.Context) (in installation, err error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/postgres") // the pattern is sound
	account, err := user.Lookup("postgres")
	if len(found) == 0 || err != nil {
		return in, fault.New(fault.Failed, "PostgreSQL is not installed").Fix("Install Debian's package postgresql, or pass --systems edged.")
	}
	newest := found[len(found)-1]
	in.bin = filepath.Dir(newest)
	in.uid, _ = strconv.Atoi(account.Uid) // numbers, on Linux
	in.gid, _ = strconv.Atoi(account.Gid)
	out, err := exec.CommandContext(ctx, newest, "--version").Output()
	var major, minor int
	if err == nil {
		_, err = fmt.Sscanf(string(out), "postgres (PostgreSQL) %d.%d", &major, &minor)
	}
	if err != nil {
		return in, fmt.Errorf("asking %s for its version: %w", newest, err)
	}
	if major < 15 {
		return in, fault.New(fault.Failed, "PostgreSQL %d lacks options that the baseline needs", major).Fix("Install version 15 or later.")
	}
	in.version = fmt.Sprintf("PostgreSQL %d.%d", major, minor)
	return in, nil
}

// postgres is a server on a site's host.
type postgres struct {
	site    site
	address string
	// dir has the data, the log and the Unix socket.
	dir   string
	cmd   *exec.Cmd
	ended chan struct{}
	// admin comes in by the Unix socket, and so crosses no link.
	admin *pgconn.PgConn
}

func (t trial) startPostgres(ctx context.Context, s site) (*postgres, error) {
	p := &postgres{site: s, address: t.cluster.Addr(s.String()).String(), dir: filepath.Join(t.work, s.String()), ended: make(chan struct{})}
	if err := errors.Join(os.Chmod(t.work, 0o711), os.Mkdir(p.dir, 0o700), os.Chown(p.dir, t.postgres.uid, t.postgres.gid)); err != nil {
		return nil, err
	}
	command := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := t.cluster.Command(ctx, s.String(), "setpriv", append([]string{
			"--reuid", strconv.Itoa(t.postgres.uid), "--regid", strconv.Itoa(t.postgres.gid), "--clear-groups", "--pdeathsig", "QUIT",
			filepath.Join(t.postgres.bin, program), "-D", filepath.Join(p.dir, "data")}, args...)...)
		// In a group of its own, so that Ctrl-C reaches only the benchmark.
		cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Setpgid: true}
		return cmd
	}
	// The C locale sorts as DuckDB does, and is the fastest. This is brief, and is left to finish.
	initdb := command(context.WithoutCancel(ctx), "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--locale=C", "--encoding=UTF8")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb on %v: %w\n%s", s, err, out)
	}
	// Only the testbed's hosts can reach the address, and only this user and root the socket.
	access := "local all all trust\nhost all all samenet trust\n"
	if err := os.WriteFile(filepath.Join(p.dir, "data", "pg_hba.conf"), []byte(access), 0o600); err != nil {
		return nil, err
	}
	args := []string{"-h", p.address, "-p", "5432", "-k", p.dir, "--work_mem=64MB", "--jit=off",
		// These speed up the loading, and keep upkeep out of the timings.
		"--fsync=off", "--full_page_writes=off", "--autovacuum=off"}
	if t.layout.name == Fleet {
		args = append(args, "--enable_partitionwise_join=on", "--enable_partitionwise_aggregate=on", "--enable_async_append=on")
	}
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd = command(context.WithoutCancel(ctx), "postgres", args...)
	p.cmd.Stderr = log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the log tells why
		close(p.ended)
	}()
	if err := p.await(ctx); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

// await connects admin as soon as the server lets it.
func (p *postgres) await(ctx context.Context) (err error) {
	deadline := time.After(time.Minute)
	for {
		p.admin, err = connect(ctx, p.dir, new(net.Dialer).DialContext)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * ms):
			continue
		case <-ctx.Done():
			return ctx.Err()
		case <-p.ended:
		case <-deadline:
		}
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		return fmt.Errorf("PostgreSQL did not start on %v: %w\n%s", p.site, err, strings.TrimSpace(string(log)))
	}
}

// stop asks for an immediate shutdown, which unlike a kill frees the server's shared memory.
func (p *postgres) stop() error {
	if p.admin != nil {
		p.admin.Conn().Close()
	}
	_ = p.cmd.Process.Signal(syscall.SIGQUIT) // it may have ended by itself
	<-p.ended
	return os.RemoveAll(p.dir)
}

func connect(ctx context.Context, host string, dial pgconn.DialFunc) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(fmt.Sprintf("host='%s' port=5432 user=postgres dbname=postgres sslmode=disable", host))
	if err != nil {
		return nil, err
	}
	config.DialFunc = dial
	return pgconn.ConnectConfig(ctx, config)
}

// dial connects from the server's host. A socket stays in the network namespace where it was made.
func (p *postgres) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = netns.DoBeside(p.cmd.Process.Pid, func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
