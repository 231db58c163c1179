package tasks

import (
	"cmp"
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

// An output is written to a temporary file and synced, then entered in the
// journal, and only then given its name. So whenever the initiator dies, an output
// that has its name is whole and will not be made again, and one that is in the
// journal gets its name when the job is resumed.

const (
	outputSuffix = ".out"
	// syncAtOnce is how many files are synced side by side, which lets the file system group them.
	syncAtOnce = 16
)

// outputs is a job's output folder. No name can lead out of it.
type outputs struct {
	root     *os.Root
	existing job.Existing
	journal  journal.Dir
	id       string
	progress *progress
	// prefix keeps this run's temporary names apart from those in the journal.
	prefix string
	count  atomic.Int64
	// folders holds those that have been given an output, and those above them.
	folders map[string]bool
	// rooted says that the name of the temporary folder is durable.
	rooted bool
}

func tempFolder(id string) string { return ".edged-" + id }

func openOutputs(spec job.Spec, j journal.Dir, id string, p *progress) (*outputs, error) {
	err := disk.MakeDir(spec.Output, 0o777)
	o := &outputs{existing: spec.Existing, journal: j, id: id, progress: p, prefix: rand.Text()[:6], folders: map[string]bool{}}
	if err == nil {
		o.root, err = os.OpenRoot(spec.Output)
	}
	if err != nil {
		return nil, cannotWrite(spec.Output, err)
	}
	return o, nil
}

func cannotWrite(dir string, err error) error { return disk.CannotWrite("to "+dir, err) }

// settle gives their names to the outputs that the journal has, and removes any others that were under way.
// Once it has succeeded, every output's name is durable, and the progress has them all.
func (o *outputs) settle() error {
	left, err := fs.ReadDir(o.root.FS(), tempFolder(o.id))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return disk.CannotRead(o.root.Name(), err)
	}
	waiting := map[string]bool{}
	for _, e := range left {
		waiting[e.Name()] = true
	}
	if len(waiting) > 0 {
		// A process that was killed may have left entries that are not yet on the disk.
		if err := o.journal.Append(o.id); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var failed error
	err = o.journal.Read(o.id, func(e journal.Entry) {
		if e.Kind == journal.Made {
			o.touch(path.Dir(e.Name))
			if temp, _ := e.Output(); waiting[temp] {
				failed = errors.Join(failed, o.root.MkdirAll(path.Dir(e.Name), 0o777), o.place(e))
				return
			}
		}
		o.progress.note(e)
	})
	for folder := range o.folders {
		// Any other error says that its owner has removed it, or closed it to us.
		if err := o.sync(folder); disk.Failed(err) {
			failed = errors.Join(failed, err)
		}
	}
	if err = errors.Join(err, failed); err == nil {
		err = o.root.RemoveAll(tempFolder(o.id))
	}
	return cannotWrite(o.root.Name(), err)
}

// touch notes that a folder has a new name in it, and may itself be new.
func (o *outputs) touch(folder string) {
	for ; !o.folders[folder]; folder = path.Dir(folder) {
		o.folders[folder] = true
	}
}

func (o *outputs) temp(name string) string { return path.Join(tempFolder(o.id), name) }

func (o *outputs) sync(name string) error {
	f, err := o.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// exists reports whether a file is in the output folder, which itself may not be there yet.
func exists(spec job.Spec, name string) bool {
	_, err := os.Lstat(filepath.Join(spec.Output, name))
	return err == nil
}

// write makes a temporary file. An error of the disk's is a *fault.Error, and any other is fill's.
func (o *outputs) write(fill func(io.Writer) error) (temp string, err error) {
	temp = fmt.Sprint(o.prefix, o.count.Add(1))
	f, err := o.root.Create(o.temp(temp))
	if err == nil {
		err = fill(f)
		if closeErr := f.Close(); err == nil {
			err = closeErr
		}
	}
	if err == nil {
		return temp, nil
	}
	o.discard(temp)
	if e, ok := errors.AsType[*fs.PathError](err); ok && (f == nil || e.Path == f.Name()) {
		return "", cannotWrite(o.root.Name(), err)
	}
	return "", err
}

func (o *outputs) discard(temp string) { _ = o.root.Remove(o.temp(temp)) } // settle removes what this misses

// output is one that is to be given its name. It is in a temporary file, or else in data.
type output struct {
	name, temp string
	data       []byte
	from       *inputFile
	// refused, after commit, says why it was not.
	refused error
}

// commit gives a batch of outputs their names. Its error stops the job.
func (o *outputs) commit(batch []*output) error {
	var syncing errgroup.Group
	syncing.SetLimit(syncAtOnce)
	for _, out := range batch {
		syncing.Go(func() (err error) {
			if out.temp == "" {
				out.temp, err = o.write(func(w io.Writer) error {
					_, err := w.Write(out.data)
					return err
				})
			}
			if err == nil {
				err = o.sync(o.temp(out.temp))
			}
			return err
		})
	}
	err := errors.Join(syncing.Wait(), o.sync(tempFolder(o.id)))
	if err == nil && !o.rooted {
		err = o.sync(".")
		o.rooted = err == nil
	}
	// All the folders come first, since one may take the name of another output.
	for _, out := range batch {
		if out.refused = o.makeFolder(path.Dir(out.name)); disk.Failed(out.refused) {
			err = errors.Join(err, out.refused)
		}
	}
	var entries []journal.Entry
	for _, out := range batch {
		if out.refused = cmp.Or(out.refused, o.obstacle(out.name)); out.refused == nil {
			entries = append(entries, journal.MadeEntry(out.name, out.temp, out.from.stamp.String()))
		}
	}
	if err == nil {
		err = o.journal.Append(o.id, entries...)
	}
	for _, e := range entries {
		if err == nil {
			err = o.place(e)
		}
	}
	return cannotWrite(o.root.Name(), err)
}

// mayReplace reports whether what has a name is the job's own, or the job was told to overwrite.
func (o *outputs) mayReplace(name string) bool {
	return o.existing == job.Overwrite || o.progress.has(name)
}

// place gives an output its name, and notes it as made.
func (o *outputs) place(e journal.Entry) error {
	temp, _ := e.Output()
	err := o.rename(temp, e.Name)
	if err == nil {
		o.progress.note(e)
	}
	return err
}

// rename replaces nothing unless the job may.
func (o *outputs) rename(temp, name string) error {
	if o.mayReplace(name) {
		return o.root.Rename(o.temp(temp), name)
	}
	from, err := o.root.Open(tempFolder(o.id))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := o.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer to.Close()
	// NFS and some others lack the flag.
	if err = unix.Renameat2(int(from.Fd()), path.Base(temp), int(to.Fd()), path.Base(name), unix.RENAME_NOREPLACE); errors.Is(err, unix.EINVAL) {
		if err = fs.ErrExist; o.obstacle(name) == nil {
			err = o.root.Rename(o.temp(temp), name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Failed, "%s has appeared in %s, and the job did not make it", name, o.root.Name()).Fix("Move it away.")
	}
	return err
}

func (o *outputs) makeFolder(name string) error {
	if err := o.root.MkdirAll(name, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", name, fault.Reason(err))
	}
	o.touch(name)
	return nil
}

// obstacle returns why an output cannot have its name.
func (o *outputs) obstacle(name string) error {
	switch info, err := o.root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", name, fault.Reason(err))
	case info.IsDir() || !o.mayReplace(name):
		return fmt.Errorf("%s is already there", name)
	}
	return nil
}
