package streamlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
)

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || fault.From(err).Remedy == "" {
		t.Fatalf("got %v, want %q and a remedy", err, cause)
	}
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) { must(t, os.WriteFile(path, data, 0o600)) }

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 0x10
	return data
}

func TestATornBatchIsCutOffWhereverItEnds(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 2, 3)
	path, sound, acknowledged := l.dir.segment(1), int(l.index.last().size), read(t, l.dir.head())
	must(t, l.Append(next(l, 4, Tagging{Writer: "torn"}), roomy))
	whole := read(t, path)
	for cut := sound; cut < len(whole); cut++ {
		// A power cut can also leave the file's length, with zeros or old bytes in it.
		for _, torn := range [][]byte{whole[:cut], slices.Concat(whole[:cut], make([]byte, len(whole)-cut)), flipped(whole, cut)} {
			if bytes.Equal(torn, whole) {
				continue
			}
			write(t, path, torn)
			write(t, l.dir.head(), acknowledged)
			l := open(t, l.dir.path)
			wantEvents(t, l, 0, 6)
			if len(l.index.tags) > 0 || len(read(t, path)) != sound {
				t.Fatalf("cut at %d, it keeps some of the batch", cut)
			}
			l.Close()
		}
	}
	write(t, path, slices.Concat(whole[:sound], whole[l.index.last().start:sound]))
	fill(t, open(t, l.dir.path), roomy, 1, 2)
	wantEvents(t, open(t, l.dir.path), 0, 8)
}

func TestDamageToAnAcknowledgedLastBatchIsNotTakenForATornOne(t *testing.T) {
	for _, stop := range []func(*Log){func(l *Log) { must(t, l.Close()) }, (*Log).closeFiles} {
		l := open(t, t.TempDir())
		fill(t, l, roomy, 1, 100)
		path, last := l.dir.segment(1), int(l.index.last().size)
		fill(t, l, roomy, 1, 100)
		stop(l)
		whole := read(t, path)
		for at := last; at < len(whole); at++ {
			for _, damaged := range [][]byte{whole[:at], slices.Concat(whole[:at], make([]byte, len(whole)-at)), flipped(whole, at)} {
				if bytes.Equal(damaged, whole) {
					continue
				}
				write(t, path, damaged)
				_, err := tryOpen(l.dir.path)
				wantError(t, err, path+" is damaged")
				if !bytes.Equal(read(t, path), damaged) {
					t.Fatalf("damage at %d changed the file", at)
				}
			}
		}
		// The remedy. Readers must not take the new events for those that they have had.
		must(t, os.Remove(path))
		fresh := open(t, l.dir.path)
		fill(t, fresh, roomy, 1, 3)
		wantEvents(t, open(t, l.dir.path), 0, 3)
		if fresh.ID() == l.ID() {
			t.Error("the new log has the identity of the old")
		}
	}
}

func TestADamagedHeadFileLosesNothingAndExcusesNoDamage(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 2, 3)
	segment, saved := read(t, l.dir.segment(1)), read(t, l.dir.head())
	for at := range saved {
		write(t, l.dir.head(), flipped(saved, at))
		wantEvents(t, open(t, l.dir.path), 0, 6)
	}
	write(t, l.dir.segment(1), flipped(segment, len(segment)-1))
	_, err := tryOpen(l.dir.path)
	wantError(t, err, l.dir.segment(1)+" is damaged")
}

func TestDamageInTheMiddleIsNotTakenForATornBatch(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 2, 3)
	path, middle := l.dir.segment(1), int(l.index.last().size)
	fill(t, l, roomy, 1, 3)
	whole := read(t, path)
	for at := range middle {
		write(t, path, flipped(whole, at))
		_, err := tryOpen(l.dir.path)
		wantError(t, err, path+" is damaged")
		if len(read(t, path)) != len(whole) {
			t.Fatalf("damage at %d cut the file", at)
		}
	}
}

func TestDamageToAnOlderSegmentIsNotReadAsFewerEvents(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 10, 3)
	first, end := l.index.segments[0], l.index.last().after.Next
	path, whole := l.dir.segment(1), read(t, l.dir.segment(1))
	for at := range whole {
		write(t, path, flipped(whole, at))
		_, err := l.PinAll()
		wantError(t, err, path+" is damaged")
		if got, err := unpack(l.Pin(first.after.Next, end)); got != lines(first.after.Next, end) {
			t.Fatalf("the later events are %q, %v", got, err)
		}
	}
	write(t, path, whole[:len(whole)-1])
	_, err := l.PinAll()
	wantError(t, err, path+" is damaged")

	// The remedy.
	must(t, os.Remove(path))
	wantEvents(t, open(t, l.dir.path), first.after.Next, end)
}

func TestAMissingSegmentIsNoticed(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 20, 3)
	must(t, os.Remove(l.dir.segment(2)))
	_, err := tryOpen(l.dir.path)
	wantError(t, err, "events are missing before "+l.dir.segment(3))

	last := l.dir.segment(l.index.last().number)
	must(t, errors.Join(os.Remove(l.dir.segment(1)), os.Remove(last)))
	_, err = tryOpen(l.dir.path)
	wantError(t, err, last+" is missing")
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	l := open(t, t.TempDir())
	newer := metaFrame(segmentMagic, append(order.AppendUint32(nil, formatVersion+1), "anything"...))
	write(t, l.dir.segment(1), newer)
	_, err := tryOpen(l.dir.path)
	wantError(t, err, "is from a newer edged, and this one reads format 1")
	if !bytes.Equal(read(t, l.dir.segment(1)), newer) {
		t.Error("the file has changed")
	}
}

// FuzzOpen wants any segment to be refused, or else to read as the start of what was written and take more.
func FuzzOpen(f *testing.F) {
	l := open(f, f.TempDir())
	fill(f, l, roomy, 3, 4)
	must(f, l.Append(next(l, 0, Tagging{Writer: "w"}), roomy))
	whole := read(f, l.dir.segment(1))
	for _, seed := range [][]byte{whole, whole[:len(whole)/2], flipped(whole, 4), slices.Concat(whole, whole[l.index.last().start:]), nil} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, filepath.Base(l.dir.segment(1))), data)
		l, err := tryOpen(dir)
		if err != nil {
			wantError(t, err, dir)
			return
		}
		defer l.Close()
		_, head := l.Bounds()
		fill(t, l, roomy, 1, 1)
		wantEvents(t, l, 0, head.Next+1)
	})
}
