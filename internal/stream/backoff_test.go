package stream

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestAFailedQueryIsTriedAgainOnceItsDiskHasRoom(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	s := &Service{Config: Config{Folder: stored.Folder(disk.Dir)}}
	if err := os.Mkdir(s.Folder.Path(), 0o700); err != nil {
		t.Fatal(err)
	}
	free := disk.Fill()
	synctest.Test(t, func(t *testing.T) {
		wantPause := func(want time.Duration) {
			t.Helper()
			began := time.Now()
			if s.backOff(t.Context(), lastPause); time.Since(began) != want {
				t.Errorf("paused for %v, want %v", time.Since(began), want)
			}
		}
		wantPause(lastPause)
		time.AfterFunc(4500*time.Millisecond, free)
		wantPause(5 * time.Second)
		wantPause(lastPause)
	})
}
