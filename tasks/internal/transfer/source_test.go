package transfer

import (
	"io"
	"strings"
	"testing"
)

func TestAShortSourceIsAnError(t *testing.T) {
	if _, err := io.ReadAll(NewSource(strings.NewReader("abc"), 4, nil)); err == nil {
		t.Error("three bytes passed for four")
	}
}
