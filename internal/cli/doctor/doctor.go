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
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
)

// examination is one run of the doctor. Each step fills in facts, and what later steps need.
type examination struct {
	diagnosis.Facts
	folder state.Folder
	// own is nil if the folder has no usable identity, and config if its file is wrong.
	own    *pki.Certificate
	roster pki.Roster
	config *config.Config
	// status and peers are from a daemon that is ready.
	status api.Status
	peers  []api.Peer
}

// Examine gathers the facts of the member in dir. What is wrong is among them,
// and is no error. For the service, the process must be its user.
func Examine(ctx context.Context, dir string) (diagnosis.Facts, error) {
	client, err := api.NewClient(dir)
	if err != nil {
		return diagnosis.Facts{}, err
	}
	x := examination{folder: state.Folder(client.Dir())}
	x.Folder = diagnosis.Folder{Dir: client.Dir(), Service: systemd.Owns(dir)}
	x.readState()
	x.walkState()
	x.readConfig()
	if x.own != nil && !x.isUser() {
		x.askDaemon(ctx, client)
		x.readWatches()
	}
	x.checkPort()
	x.checkListeners()
	x.readCertificate()
	x.checkPeers(ctx)
	x.measureMachine()
	if err := x.checkTables(ctx); err != nil {
		return x.Facts, err
	}
	return x.Facts, context.Cause(ctx)
}

func (x *examination) isUser() bool { return x.own != nil && x.own.User() }

// daemonIs takes a folder with no node for one whose daemon is stopped.
func (x *examination) daemonIs(s diagnosis.DaemonState) bool {
	return x.Daemon == nil && s == diagnosis.Stopped || x.Daemon != nil && x.Daemon.State == s
}

// readState loads each file without which a node does not start.
func (x *examination) readState() {
	identity, err := x.folder.IdentityFile().Load()
	if err != nil {
		x.Member.Problems = []error{err}
		return
	}
	saved, rosterErr := x.folder.RosterFile().Load()
	_, _, keyErr := x.folder.ClusterKeyFile().Load()
	_, ledgerErr := x.folder.LedgerFile().Load()
	x.Member.Problems = slices.DeleteFunc([]error{rosterErr, keyErr, ledgerErr}, func(err error) bool { return err == nil })

	x.own, x.Member.Name = &identity.Certificate, identity.Certificate.Name()
	x.roster = pki.NewRoster(identity.Certificate)
	records, _ := x.roster.Verify(saved...) // a daemon too passes over a bad one
	x.roster = x.roster.With(records...)
	if current, ok := x.roster.Certificate(x.Member.Name); ok && current.Key() == x.own.Key() {
		x.own = &current
	} else {
		x.Member.Problems = append(x.Member.Problems, fault.New(fault.Refused, "%s was revoked or replaced", x.Member.Name).
			Fix("To use this machine again, remove %s and join with a new token.", x.folder.Path()))
	}
}

// readWatches checks the standing queries' state, unless a daemon has that open.
func (x *examination) readWatches() {
	if !x.daemonIs(diagnosis.Stopped) {
		return
	}
	if err := stream.CheckState(x.folder); err != nil {
		x.Member.Problems = append(x.Member.Problems, err)
	}
}

// walkState finds the time of the last write, and the service's files that have another owner.
func (x *examination) walkState() {
	walk(x.folder.Path(), func(path string, info fs.FileInfo) {
		if x.Service && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			x.Member.Foreign = append(x.Member.Foreign, path)
		}
		if info.ModTime().After(x.Clock.LastWrite) {
			x.Clock.LastWrite = info.ModTime()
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

func (x *examination) readConfig() {
	file := filepath.Join(x.Dir, config.FileName)
	_, err := os.Lstat(file)
	x.Config = diagnosis.Config{File: file, Absent: errors.Is(err, fs.ErrNotExist)}
	x.config, x.Config.Problem = config.Load(file)
	if x.config == nil || x.isUser() {
		return
	}
	for _, c := range x.config.Commands {
		if err := runner.Installed(c, x.Dir); err != nil {
			x.Config.Commands = append(x.Config.Commands, "the command "+c.Name+" cannot run: "+err.Error())
		}
	}
	if x.own == nil {
		return
	}
	x.Config.Problem = x.config.CheckLevel(privacy.Level(x.own.Peak()))
	var members []privacy.Member
	for _, c := range x.roster.Certificates() {
		members = append(members, c.Member())
	}
	x.Config.Strangers = x.config.UnmatchedTerms(members)
}

func (x *examination) askDaemon(ctx context.Context, client *api.Client) {
	x.Daemon = &diagnosis.Daemon{Installed: version.String()}
	d := x.Daemon
	x.status, d.Problem = client.Status(ctx)
	if d.Problem == nil {
		x.peers, d.Problem = client.Peers(ctx)
	}
	switch {
	case errors.Is(d.Problem, api.ErrNoDaemon):
		d.State = diagnosis.Stopped
	case errors.Is(d.Problem, api.ErrStarting):
		d.State = diagnosis.Starting
	case d.Problem != nil:
		d.State = diagnosis.Failing
	default:
		d.State, d.Version, d.NeedsRestart = diagnosis.Ready, x.status.Version, x.status.NeedsRestart
		d.Stale = x.config != nil && x.config.Digest != x.status.ConfigDigest
		// The config, the disk and the nodes have findings of their own.
		reportedElsewhere := slices.Concat(x.Config.Strangers, x.folder.Warnings())
		for _, p := range x.peers {
			reportedElsewhere = append(reportedElsewhere, "node "+p.Name+": "+p.Problem)
			if p.Name == x.Member.Name {
				d.Unusable = p.Problem
			}
		}
		d.Warnings = slices.DeleteFunc(slices.Concat(x.status.Warnings, x.status.StreamProblems), func(w string) bool { return slices.Contains(reportedElsewhere, w) })
	}
}

func (x *examination) measureMachine() {
	x.Celsius = host.Temperature()
	x.Memory = diagnosis.Memory{Total: host.Memory(), Available: min(host.Available(), host.Memory())}
	x.Clock.Now, x.Clock.Synchronised = time.Now(), host.ClockIsKept()
	x.Disk = x.measureDisk()
	if x.config != nil && !x.isUser() {
		x.Memory.Limit = x.config.MemoryLimit
	}
}

func (x *examination) measureDisk() (disk diagnosis.Disk) {
	// A folder that is yet to be made will be on the disk of the nearest above it.
	var stat syscall.Statfs_t
	for dir := x.folder.Path(); ; dir = filepath.Dir(dir) {
		disk.Problem = syscall.Statfs(dir, &stat)
		if disk.Problem == nil || dir == "/" {
			break
		}
	}
	disk.Free, disk.Total = stat.Bavail*uint64(stat.Bsize), stat.Blocks*uint64(stat.Bsize)
	if x.own != nil && disk.Problem == nil {
		disk.Problem = x.folder.Trouble()
	}
	if x.config != nil {
		var room int64
		for _, s := range x.config.Streams {
			room += s.RetainSize
		}
		walk(x.folder.Path("streams"), func(_ string, info fs.FileInfo) { room -= info.Size() })
		disk.Promised = uint64(max(room, 0))
	}
	return disk
}
