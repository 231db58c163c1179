package fault

import (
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
