package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAHugeQuotationIsCutInTheMiddle(t *testing.T) {
	cause := New(Invalid, "the name %s is too long", strings.Repeat("é", 1<<20)).Cause
	if len(cause) > maxText || !utf8.ValidString(cause) || !strings.HasPrefix(cause, "the name é") || !strings.HasSuffix(cause, "é is too long") {
		t.Errorf("got %d bytes: %.40s", len(cause), cause)
	}
}

func TestAReasonHasNoPath(t *testing.T) {
	want := errors.New("permission denied")
	open := &fs.PathError{Op: "open", Path: "/srv/in", Err: want}
	for _, err := range []error{want, open, fmt.Errorf("saving: %w", open), &exec.Error{Name: "tool", Err: open}, errors.Join(open, fs.ErrClosed)} {
		if got := Reason(err).Error(); got != want.Error() {
			t.Errorf("the reason of %q is %q", err, got)
		}
	}
}
