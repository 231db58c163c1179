package host

import (
	"testing"
	"testing/fstest"
)

func TestAvailable(t *testing.T) {
	files := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:         437152 kB\nMemFree:           20000 kB\nMemAvailable:     300000 kB\nBuffers: 1 kB\n")}}
	if got := available(files); got != 307_200_000 {
		t.Errorf("got %d", got)
	}
}
