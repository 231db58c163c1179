package output

import (
	"io"
	"strings"
	"testing"
)

func TestWhatATerminalIsSentIsPrintableHoweverItIsCut(t *testing.T) {
	const text, want = "é\t\x1b[2J\u009b\r\u202e日\xff\n", "é\t" + `\x1b[2J\u009b\r\u202e日\xff` + "\n"
	for cut := range len(text) {
		var got strings.Builder
		w := &printableWriter{out: &got}
		for _, part := range []string{text[:cut], text[cut:]} {
			if _, err := io.WriteString(w, part); err != nil {
				t.Fatal(err)
			}
		}
		if got.String() != want {
			t.Errorf("cut at %d, it is %q", cut, &got)
		}
	}
}
