package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

const (
	outputSuffix = ".out"
	// syncAtOnce is how many files are synced side by side, which lets the file system group them.
	syncAtOnce = 16
)

// Outputs is a job's output folder. No name can lead out of it, even through a link.
//
// An output is written to a temporary file and synced, then entered in the
// journal, and only then given its name. So whenever the initiator dies, an output
// that has its name is whole and will not be made again, and one that is in the
// journal gets its name when the job is resumed.
type Outputs struct {
	spec     job.Spec
	id       string
	journal  journal.Dir
	progress *progress
	// overwrite lets it replace files that the job did not make.
	overwrite bool

	// root is nil until Open.
	root *os.Root
	// tempDir is in the root. tempPrefix keeps this run's names in it apart from those in the journal.
	tempDir, tempPrefix string
	tempCount           atomic.Int64
	tempDirSynced       bool
	// unsynced holds the folders that have been given an output, and those above them.
	unsynced map[string]bool
}

// Output is one that is to be given its name. It is in the file Temp, or else in Data.
type Output struct {
	Unit Unit
	Temp string
	Data []byte
	// Refused says, after [Outputs.Commit], why it could not have its name.
	Refused error
}

// NewOutputs returns those of a job, and does not touch the disk.
func NewOutputs(record journal.Record, j journal.Dir) *Outputs {
	return &Outputs{
		spec: record.Spec, id: record.Status.ID, journal: j, progress: newProgress(record.Unstamped),
		overwrite: record.Spec.Existing == job.Overwrite,
		tempDir:   ".edged-" + record.Status.ID, tempPrefix: rand.Text()[:6], unsynced: map[string]bool{},
	}
}

// Open makes the folder if need be. Until then, only Missing and the checks of names may be called.
func (o *Outputs) Open() (err error) {
	if err := disk.MakeDir(o.spec.Output, 0o777); err != nil {
		return o.cannotWrite(err)
	}
	o.root, err = os.OpenRoot(o.spec.Output)
	return o.cannotWrite(err)
}

// Close does nothing if the folder was never opened.
func (o *Outputs) Close() {
	if o.root != nil {
		o.root.Close()
	}
}

// Begin makes the folder of temporary files.
func (o *Outputs) Begin() error { return o.cannotWrite(o.root.Mkdir(o.tempDir, 0o777)) }

// Abandon removes the folder of temporary files, as far as it can.
func (o *Outputs) Abandon() { _ = o.root.RemoveAll(o.tempDir) }

// CleanUp leaves only whole outputs of a job that is not running. It drops whatever
// cannot be given its name, so that any job can be cancelled.
func (o *Outputs) CleanUp() {
	if !o.exists(o.tempDir) || o.Open() != nil {
		return
	}
	defer o.Close()
	_ = o.Recover()
	o.Abandon()
}

func (o *Outputs) cannotWrite(err error) error { return disk.CannotWrite("to "+o.spec.Output, err) }

// exists does not need the folder to be open, or to be there.
func (o *Outputs) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(o.spec.Output, name))
	return err == nil
}

// Recover gives their names to the outputs that the journal has, and removes any others that were under way.
// Once it has succeeded, every output's name is durable, and Missing knows of them all.
func (o *Outputs) Recover() error {
	left, err := fs.ReadDir(o.root.FS(), o.tempDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return disk.CannotRead(o.spec.Output, err)
	}
	unnamed := map[string]bool{}
	for _, e := range left {
		unnamed[e.Name()] = true
	}
	if len(unnamed) > 0 {
		// A process that was killed may have left entries that are not yet on the disk.
		if err := o.journal.Append(o.id); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var failed error
	err = o.journal.Read(o.id, func(e journal.Entry) {
		if e.Kind == journal.Made {
			o.noteUnsynced(path.Dir(e.Name))
			if temp, _ := e.Output(); unnamed[temp] {
				failed = errors.Join(failed, o.root.MkdirAll(path.Dir(e.Name), 0o777), o.place(e))
				return
			}
		}
		o.progress.note(e)
	})
	for folder := range o.unsynced {
		// Any other error says that its owner has removed it, or closed it to us.
		if err := syncIn(o.root, folder); disk.Failed(err) {
			failed = errors.Join(failed, err)
		}
	}
	if err := errors.Join(err, failed); err != nil {
		return o.cannotWrite(err)
	}
	return o.cannotWrite(o.root.RemoveAll(o.tempDir))
}

// noteUnsynced notes that a folder has a new name in it, and may itself be new.
func (o *Outputs) noteUnsynced(folder string) {
	for !o.unsynced[folder] {
		o.unsynced[folder] = true
		folder = path.Dir(folder)
	}
}

func syncIn(root *os.Root, name string) error {
	f, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// WriteTemp makes a temporary file. An error of the disk's is a *fault.Error, and any other is fill's.
func (o *Outputs) WriteTemp(fill func(io.Writer) error) (temp string, err error) {
	temp = fmt.Sprint(o.tempPrefix, o.tempCount.Add(1))
	f, err := o.root.Create(path.Join(o.tempDir, temp))
	if err != nil {
		return "", o.cannotWrite(err)
	}
	err = fill(f)
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		return temp, nil
	}
	o.RemoveTemp(temp)
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == f.Name() {
		return "", o.cannotWrite(err)
	}
	return "", err
}

// RemoveTemp drops a temporary file. Recover removes any that it misses.
func (o *Outputs) RemoveTemp(temp string) { _ = o.root.Remove(path.Join(o.tempDir, temp)) }

// Commit gives a batch of outputs their names. Its error stops the job.
func (o *Outputs) Commit(batch []*Output) error {
	err := o.syncTemps(batch)
	// All the folders come first, since one may take the name of another output.
	for _, out := range batch {
		out.Refused = o.makeFolder(path.Dir(out.Unit.OutputName()))
		if disk.Failed(out.Refused) {
			err = errors.Join(err, out.Refused)
		}
	}
	if err != nil {
		return o.cannotWrite(err)
	}
	var entries []journal.Entry
	for _, out := range batch {
		name := out.Unit.OutputName()
		if out.Refused == nil {
			out.Refused = o.checkFree(name)
		}
		if out.Refused == nil {
			entries = append(entries, journal.MadeEntry(name, out.Temp, out.Unit.file.stamp.String()))
		}
	}
	if err := o.journal.Append(o.id, entries...); err != nil {
		return o.cannotWrite(err)
	}
	for _, e := range entries {
		if err := o.place(e); err != nil {
			return o.cannotWrite(err)
		}
	}
	return nil
}

// syncTemps has each output in a temporary file that outlives a power cut.
func (o *Outputs) syncTemps(batch []*Output) error {
	var syncing errgroup.Group
	syncing.SetLimit(syncAtOnce)
	for _, out := range batch {
		syncing.Go(func() (err error) {
			if out.Temp == "" {
				out.Temp, err = o.WriteTemp(func(w io.Writer) error {
					_, err := w.Write(out.Data)
					return err
				})
				if err != nil {
					return err
				}
			}
			return syncIn(o.root, path.Join(o.tempDir, out.Temp))
		})
	}
	err := errors.Join(syncing.Wait(), syncIn(o.root, o.tempDir))
	if err == nil && !o.tempDirSynced {
		err = syncIn(o.root, ".")
		o.tempDirSynced = err == nil
	}
	return err
}

func (o *Outputs) makeFolder(name string) error {
	if err := o.root.MkdirAll(name, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", name, fault.Reason(err))
	}
	o.noteUnsynced(name)
	return nil
}

func (o *Outputs) mayReplace(name string) bool { return o.overwrite || o.progress.has(name) }

// checkFree returns why an output cannot have its name.
func (o *Outputs) checkFree(name string) error {
	info, err := o.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", name, fault.Reason(err))
	case info.IsDir() || !o.mayReplace(name):
		return fmt.Errorf("%s is already there", name)
	}
	return nil
}

// place gives an output its name, and notes it as made. It replaces nothing unless the job may.
func (o *Outputs) place(e journal.Entry) error {
	temp, _ := e.Output()
	from := path.Join(o.tempDir, temp)
	var err error
	if o.mayReplace(e.Name) {
		err = o.root.Rename(from, e.Name)
	} else {
		err = renameNoReplace(o.root, from, e.Name)
	}
	if err == nil {
		o.progress.note(e)
	}
	return err
}

func renameNoReplace(root *os.Root, from, to string) error {
	fromDir, err := root.Open(path.Dir(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := root.Open(path.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	err = unix.Renameat2(int(fromDir.Fd()), path.Base(from), int(toDir.Fd()), path.Base(to), unix.RENAME_NOREPLACE)
	// NFS and some others lack the flag, so there it looks first.
	if errors.Is(err, unix.EINVAL) {
		err = fs.ErrExist
		if _, statErr := root.Lstat(to); errors.Is(statErr, fs.ErrNotExist) {
			err = root.Rename(from, to)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Failed, "%s has appeared in %s, and the job did not make it", to, root.Name()).Fix("Move it away.")
	}
	return err
}
