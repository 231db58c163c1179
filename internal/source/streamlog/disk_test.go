package streamlog

import (
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestAFullDiskRefusesABatchUntilThereIsRoom(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	l := open(t, disk.Dir)
	fill(t, l, cramped, 10, 3)
	// It passes the check for room, and is then cut short.
	noise := make([]byte, 2<<20)
	rand.Read(noise)
	large := next(l, 1, Tagging{Writer: "lost", Tag: Tag{Data: noise}})
	wantError(t, l.Append(large, roomy), "the disk is full")
	fill(t, l, roomy, 1, 3)

	free := disk.Fill()
	for _, keep := range []Retention{roomy, cramped} {
		wantError(t, l.Append(next(l, 3), keep), "the disk is full")
	}
	_, err := l.Seal(t.Context())
	wantError(t, err, "the disk is full")
	wantEvents(t, open(t, l.dir.path), 0, 33)
	free()
	fill(t, l, cramped, 10, 3)
	l = open(t, l.dir.path)
	if len(l.index.tags) > 0 {
		t.Errorf("it has the tags %v", l.index.tags)
	}
	wantEvents(t, l, 0, 63)
}

func TestALogLeavesItsDiskAReserve(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	l := open(t, disk.Dir)
	var err error
	for err == nil {
		err = l.Append(next(l, 1000), roomy)
	}
	wantError(t, err, "the disk is full")
	must(t, state.Folder(disk.Dir).RosterFile().Save([][]byte{make([]byte, 10000)}))
}

func TestWhatWasStoredOrRemovedStaysSoAfterAPowerCut(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	dir := filepath.Join(card.Dir, "streams", "s")
	for round := range int64(3) {
		l := open(t, dir)
		fill(t, l, cramped, 7, 3)
		sealAll(t, l)
		if round > 0 {
			_, err := l.Trim(Retention{Age: roomy.Age, Size: 4000})
			must(t, err)
		}
		before, head := l.Bounds()
		card.CutPower()
		wantError(t, l.Append(next(l, 3), cramped), "the disk is failing")
		l.Close()
		card.Reboot()
		l = open(t, dir)
		wantEvents(t, l, before.Next, head.Next)
		l.Close()
	}
}

func TestALogIsStillReadOnceItsDiskIsReadOnly(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	l := open(t, card.Dir)
	fill(t, l, cramped, 7, 3)
	card.WearOut()
	for _, keep := range []Retention{roomy, {Age: roomy.Age, Size: 1}} {
		wantError(t, l.Append(next(l, 3), keep), "the disk is read-only")
	}
	wantEvents(t, l, 0, 21)
}
