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
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/event"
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
	path, sound, acknowledged := l.dir.segment(1, journalSuffix), int(l.index.last().size), read(t, l.dir.head())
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
		path, last := l.dir.segment(1, journalSuffix), int(l.index.last().size)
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
	segment, saved := read(t, l.dir.segment(1, journalSuffix)), read(t, l.dir.head())
	for at := range saved {
		write(t, l.dir.head(), flipped(saved, at))
		wantEvents(t, open(t, l.dir.path), 0, 6)
	}
	write(t, l.dir.segment(1, journalSuffix), flipped(segment, len(segment)-1))
	_, err := tryOpen(l.dir.path)
	wantError(t, err, l.dir.segment(1, journalSuffix)+" is damaged")
}

func TestDamageInTheMiddleIsNotTakenForATornBatch(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 2, 3)
	path, middle := l.dir.segment(1, journalSuffix), int(l.index.last().size)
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
	testenv.Long(t)
	for _, sealed := range []bool{false, true} {
		l := open(t, t.TempDir())
		fill(t, l, cramped, 10, 3)
		if sealed {
			sealAll(t, l)
		}
		first, end := l.index.segments[0], l.index.last().after.Next
		path, whole := l.path(0), read(t, l.path(0))
		for at := range 2 * len(whole) {
			if at < len(whole) {
				write(t, path, flipped(whole, at))
			} else {
				write(t, path, whole[:at-len(whole)])
			}
			// A journal's header is read only at the start.
			if _, err := pin(t, l, Everything); sealed || at >= int(first.start) {
				wantError(t, err, path+" is damaged")
			}
			if got, err := values(l, 0, end); err == nil && got != lines(0, end) {
				t.Fatalf("with damage at %d the events are %q", at, got)
			}
			if got, err := values(l, first.after.Next, end); got != lines(first.after.Next, end) {
				t.Fatalf("the later events are %q, %v", got, err)
			}
			if at%7 == 0 {
				wantDamageAfterARestart(t, l.dir.path, path)
			}
		}

		// The remedy.
		must(t, os.Remove(path))
		wantEvents(t, open(t, l.dir.path), first.after.Next, end)
	}
}

func wantDamageAfterARestart(t *testing.T, dir, path string) {
	t.Helper()
	l, err := tryOpen(dir)
	if err == nil {
		defer l.closeFiles()
		_, err = pin(t, l, Everything)
	}
	if !errors.Is(err, errGap) {
		wantError(t, err, path+" is damaged")
	}
}

func TestADamagedJournalIsNotSealedAndHoldsUpNoOther(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 10, 3)
	path := l.path(0)
	damaged := flipped(read(t, path), int(l.index.segments[0].size-1))
	write(t, path, damaged)
	_, err := l.Seal(t.Context())
	wantError(t, err, path+" is damaged")
	sealAll(t, l)
	if !bytes.Equal(read(t, path), damaged) || l.index.segments[0].sealed || !l.index.segments[1].sealed {
		t.Error("it has changed, or the next is not sealed")
	}
}

func TestDamageToCarriedTagsIsNotTakenForATornBatch(t *testing.T) {
	l := open(t, t.TempDir())
	must(t, l.Append(next(l, 1, Tagging{Writer: "w"}), roomy))
	must(t, l.roll(l.index.last(), oneColumn))
	write(t, l.path(1), flipped(read(t, l.path(1)), int(l.index.last().size-1)))
	_, err := tryOpen(l.dir.path)
	wantError(t, err, l.path(1)+" is damaged")
}

func TestAMissingSegmentIsNoticed(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 20, 3)
	must(t, os.Remove(l.dir.segment(2, journalSuffix)))
	_, err := tryOpen(l.dir.path)
	wantError(t, err, "events are missing before "+l.dir.segment(3, journalSuffix))

	last := l.dir.segment(l.index.last().number, journalSuffix)
	must(t, errors.Join(os.Remove(l.dir.segment(1, journalSuffix)), os.Remove(last)))
	_, err = tryOpen(l.dir.path)
	wantError(t, err, last+" is missing")
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	l := open(t, t.TempDir())
	newer := metaFrame(segmentMagic, append(order.AppendUint32(nil, formatVersion+1), "anything"...))
	write(t, l.dir.segment(1, journalSuffix), newer)
	_, err := tryOpen(l.dir.path)
	wantError(t, err, "is from a newer edged, and this one reads format 2")
	if !bytes.Equal(read(t, l.dir.segment(1, journalSuffix)), newer) {
		t.Error("the file has changed")
	}
}

// FuzzOpen wants any segment to be refused, or else to read as the start of what was written and take more.
func FuzzOpen(f *testing.F) {
	l := open(f, f.TempDir())
	fill(f, l, roomy, 3, 4)
	must(f, l.Append(next(l, 0, Tagging{Writer: "w"}), roomy))
	whole := read(f, l.dir.segment(1, journalSuffix))
	for _, seed := range [][]byte{whole, whole[:len(whole)/2], flipped(whole, 4), slices.Concat(whole, whole[l.index.last().start:]), nil} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, filepath.Base(l.dir.segment(1, journalSuffix))), data)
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

// FuzzSealed wants any sealed segment to be refused, or else to read as what was written.
func FuzzSealed(f *testing.F) {
	l := open(f, f.TempDir())
	fill(f, l, roomy, 4, 3)
	must(f, l.roll(l.index.last(), oneColumn))
	sealAll(f, l)
	whole, last := read(f, l.path(0)), read(f, l.path(1))
	for _, seed := range [][]byte{whole, whole[:len(whole)/2], flipped(whole, len(whole)-6), nil} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := directory{t.TempDir()}
		write(t, dir.segment(1, sealedSuffix), data)
		write(t, dir.segment(2, journalSuffix), last)
		l, err := tryOpen(dir.path)
		if err != nil {
			return
		}
		defer l.closeFiles()
		if got, err := values(l, 0, event.Never); err == nil && got != lines(0, 12) {
			t.Errorf("the events are %q", got)
		}
	})
}
