package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Disk is a small file system of a test's own.
type Disk struct {
	// Dir is where it is mounted.
	Dir string
	t   testing.TB
}

// SmallDisk mounts a tmpfs of so many bytes until the test ends. It needs root.
func SmallDisk(t testing.TB, size int64) Disk {
	t.Helper()
	d := Disk{t.TempDir(), t}
	Need(t, "root, to mount a small disk", unix.Mount("tmpfs", d.Dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=0700", size)))
	t.Cleanup(d.detach)
	return d
}

func (d Disk) detach() { d.must(unix.Unmount(d.Dir, unix.MNT_DETACH)) }

func (d Disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// Fill takes all the space that is left, until free is called.
func (d Disk) Fill() (free func()) {
	d.t.Helper()
	filler, err := os.CreateTemp(d.Dir, "filler")
	d.must(err)
	defer filler.Close()
	// Twice, since ext4 gives back at a sync what it has only set aside.
	for range 2 {
		for err = nil; err == nil; {
			_, err = filler.Write(make([]byte, 4096))
		}
		if !errors.Is(err, unix.ENOSPC) {
			d.must(err)
		}
		d.must(filler.Sync())
	}
	return func() {
		d.must(os.Remove(filler.Name()))
		d.Sync()
	}
}

// Sync makes all that is on the disk durable.
func (d Disk) Sync() {
	d.t.Helper()
	d.must(d.onRoot(unix.Syncfs))
}

func (d Disk) onRoot(use func(fd int) error) error {
	root, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(int(root.Fd()))
}

// ReadOnly mounts the disk again for reading, until undo is called. No file may be open for writing.
func (d Disk) ReadOnly() (undo func()) {
	d.t.Helper()
	d.must(unix.Mount("", d.Dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	return func() { d.must(unix.Mount("", d.Dir, "", unix.MS_REMOUNT, "")) }
}

// Card is an ext4 in a file, which can fail as an SD card does.
type Card struct {
	Disk
	image string
}

// NewCard mounts one of so many bytes until the test ends. It needs root and a loop device.
func NewCard(t testing.TB, size int64) *Card {
	t.Helper()
	c := &Card{Disk{t.TempDir(), t}, filepath.Join(t.TempDir(), "card")}
	Need(t, "mkfs.ext4", run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", c.image, fmt.Sprint(size>>10, "k")))
	Need(t, "root and a loop device", c.mount())
	t.Cleanup(c.detach)
	return c
}

// The options keep ext4 from syncing what it was not asked to.
func (c *Card) mount() error {
	return run("mount", "-o", "loop,errors=remount-ro,noauto_da_alloc,commit=600", c.image, c.Dir)
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, out)
	}
	return nil
}

// WearOut does what ext4 does when its device fails: it turns read-only, under open files too.
func (c *Card) WearOut() {
	c.t.Helper()
	c.must(unix.Mount("", c.Dir, "", unix.MS_REMOUNT, "abort"))
}

// CutPower drops all that was not synced. Until Reboot, every use of the card gives EIO.
func (c *Card) CutPower() {
	c.t.Helper()
	// EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH, from linux/ext4.h.
	const shutdown, noFlush = 0x8004587d, 2
	c.must(c.onRoot(func(fd int) error { return unix.IoctlSetPointerInt(fd, shutdown, noFlush) }))
}

// Reboot mounts the card afresh. No file on it may be open.
//
// A mount namespace that any process has made meanwhile keeps the old mount alive.
// To mount the same image would then reuse its loop device and its dead
// superblock, so the card goes on in a copy.
func (c *Card) Reboot() {
	c.t.Helper()
	c.must(unix.Unmount(c.Dir, 0))
	copied := filepath.Join(c.t.TempDir(), "card")
	c.must(run("cp", "--sparse=always", c.image, copied))
	c.must(os.Remove(c.image))
	c.image = copied
	c.must(c.mount())
}
