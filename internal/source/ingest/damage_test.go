package ingest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFlippedBitInTheLastBatchNamesTheFile(t *testing.T) {
	n := start(t, counter)
	events, _ := numbered(0, 200)
	n.store(events[:100]...)
	n.store(events[100:]...)
	n.Close()
	segment := filepath.Join(n.dir, "s", "000000000001.journal")
	data, err := os.ReadFile(segment)
	must(t, err)
	data[len(data)-5] ^= 1
	must(t, os.WriteFile(segment, data, 0o600))
	n.restart(counter)
	holds(t, n.Problems(), segment+" is damaged")
	_, err = n.Get("s").Read(Read{})
	holds(t, err, "stream s is unavailable")
}
