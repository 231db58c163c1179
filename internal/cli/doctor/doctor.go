// Package doctor looks at a member and its machine, whether or not a daemon runs,
// and writes nothing to the member's folder. Package diagnosis judges what it sees.
package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cli/doctor/diagnosis"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
)

// visit is one examination. Each step fills in facts, and what later steps need.
type visit struct {
	diagnosis.Facts
	folder state.Folder
	// own is nil if the folder has no usable identity, and config if its file is wrong.
	own    *pki.Certificate
	roster pki.Roster
	config *config.Config
	// status and seen are from a daemon that is ready.
	status api.Status
	seen   []api.Peer
}

// Examine gathers the facts of the member in dir. What is amiss is among them,
// and is no error. For the service, the process must be its user.
func Examine(ctx context.Context, dir string) (diagnosis.Facts, error) {
	client, err := api.NewClient(dir)
	if err != nil {
		return diagnosis.Facts{}, err
	}
	v := visit{folder: state.Folder(client.Dir())}
	v.Folder = diagnosis.Folder{Dir: client.Dir(), Service: systemd.Owns(dir)}
	v.readState()
	v.walkState()
	v.readConfig()
	if v.own != nil && !v.isUser() {
		v.askDaemon(ctx, client)
	}
	v.tryPort()
	v.tryListeners()
	v.readCertificate()
	v.tryPeers(ctx)
	v.measureMachine()
	if err := v.tryTables(ctx); err != nil {
		return v.Facts, err
	}
	return v.Facts, context.Cause(ctx)
}

func (v *visit) isUser() bool { return v.own != nil && v.own.User() }

// daemonIs takes a folder with no node for one whose daemon is stopped.
func (v *visit) daemonIs(s diagnosis.DaemonState) bool {
	return v.Daemon == nil && s == diagnosis.Stopped || v.Daemon != nil && v.Daemon.State == s
}

// readState loads each file without which a node does not start.
func (v *visit) readState() {
	identity, err := v.folder.IdentityFile().Load()
	if err != nil {
		v.Member.Problems = []error{err}
		return
	}
	saved, rosterErr := v.folder.RosterFile().Load()
	_, _, keyErr := v.folder.ClusterKeyFile().Load()
	_, ledgerErr := v.folder.LedgerFile().Load()
	v.Member.Problems = slices.DeleteFunc([]error{rosterErr, keyErr, ledgerErr}, func(err error) bool { return err == nil })

	v.own, v.Member.Name = &identity.Certificate, identity.Certificate.Name()
	v.roster = pki.NewRoster(identity.Certificate)
	records, _ := v.roster.Verify(saved...) // a daemon too passes over a bad one
	v.roster = v.roster.With(records...)
	if current, ok := v.roster.Certificate(v.Member.Name); ok && current.Key() == v.own.Key() {
		v.own = &current
	} else {
		v.Member.Problems = append(v.Member.Problems, fault.New(fault.Refused, "%s was revoked or replaced", v.Member.Name).
			Fix("To use this machine again, remove %s and join with a new token.", v.folder.Path()))
	}
}

// walkState finds the time of the last write, and the service's files that have another owner.
func (v *visit) walkState() {
	walk(v.folder.Path(), func(path string, info fs.FileInfo) {
		if v.Service && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			v.Member.Foreign = append(v.Member.Foreign, path)
		}
		if info.ModTime().After(v.Clock.LastWrite) {
			v.Clock.LastWrite = info.ModTime()
		}
	})
}

// walk passes over what it cannot read, and what a daemon removes meanwhile.
func walk(root string, each func(path string, info fs.FileInfo)) {
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
		if info != nil {
			each(path, info)
		}
		return nil
	})
}

func (v *visit) readConfig() {
	file := filepath.Join(v.Dir, config.FileName)
	_, err := os.Lstat(file)
	v.Config = diagnosis.Config{File: file, Absent: errors.Is(err, fs.ErrNotExist)}
	if v.config, v.Config.Problem = config.Load(file); v.config == nil || v.isUser() {
		return
	}
	for _, c := range v.config.Commands {
		if err := runner.Installed(c, v.Dir); err != nil {
			v.Config.Commands = append(v.Config.Commands, "the command "+c.Name+" cannot run: "+err.Error())
		}
	}
	if v.own == nil {
		return
	}
	v.Config.Problem = v.config.CheckLevel(privacy.Level(v.own.Peak()))
	var members []privacy.Member
	for _, c := range v.roster.Certificates() {
		members = append(members, c.Member())
	}
	v.Config.Strangers = v.config.Strangers(members)
}

func (v *visit) askDaemon(ctx context.Context, client *api.Client) {
	v.Daemon = &diagnosis.Daemon{Installed: version.String()}
	d := v.Daemon
	if v.status, d.Problem = client.Status(ctx); d.Problem == nil {
		v.seen, d.Problem = client.Peers(ctx)
	}
	switch {
	case errors.Is(d.Problem, api.ErrNoDaemon):
		d.State = diagnosis.Stopped
	case api.IsStarting(d.Problem):
		d.State = diagnosis.Starting
	case d.Problem != nil:
		d.State = diagnosis.Troubled
	default:
		d.State, d.Version, d.NeedsRestart = diagnosis.Ready, v.status.Version, v.status.NeedsRestart
		d.Stale = v.config != nil && v.config.Digest != v.status.ConfigDigest
		// The config, the disk and the nodes have findings of their own.
		told := slices.Concat(v.Config.Strangers, v.folder.Warnings())
		for _, p := range v.seen {
			if told = append(told, "node "+p.Name+": "+p.Problem); p.Name == v.Member.Name {
				d.Unusable = p.Problem
			}
		}
		d.Warnings = slices.DeleteFunc(slices.Concat(v.status.Warnings, v.status.StreamProblems), func(w string) bool { return slices.Contains(told, w) })
	}
}

func (v *visit) measureMachine() {
	v.Celsius = host.Temperature()
	v.Memory = diagnosis.Memory{Total: host.Memory(), Available: min(host.Available(), host.Memory())}
	v.Clock.Now, v.Clock.Synchronised = time.Now(), host.ClockIsKept()
	v.Disk = v.measureDisk()
	if v.config != nil && !v.isUser() {
		v.Memory.Limit = v.config.MemoryLimit
	}
}

func (v *visit) measureDisk() (disk diagnosis.Disk) {
	// A folder that is yet to be made will be on the disk of the nearest above it.
	var stat syscall.Statfs_t
	for dir := v.folder.Path(); ; dir = filepath.Dir(dir) {
		if disk.Problem = syscall.Statfs(dir, &stat); disk.Problem == nil || dir == "/" {
			break
		}
	}
	disk.Free, disk.Total = stat.Bavail*uint64(stat.Bsize), stat.Blocks*uint64(stat.Bsize)
	if v.own != nil && disk.Problem == nil {
		disk.Problem = v.folder.Trouble()
	}
	if v.config != nil {
		var room int64
		for _, s := range v.config.Streams {
			room += s.RetainSize
		}
		walk(v.folder.Path("streams"), func(_ string, info fs.FileInfo) { room -= info.Size() })
		disk.Promised = uint64(max(room, 0))
	}
	return disk
}
