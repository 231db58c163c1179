package output

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/render"
)

// IntCell is for a [render.Number] column.
func IntCell[T ~int | ~int64](n T) *string { return new(strconv.FormatInt(int64(n), 10)) }

// ListCell is for a [render.RawJSON] column: an array in JSON, and otherwise
// the items between commas.
func ListCell(format render.Format, items []string) *string {
	if format != render.JSON && format != render.JSONLines {
		return new(strings.Join(items, ","))
	}
	text, _ := json.Marshal(append([]string{}, items...)) // strings always encode
	return new(string(text))
}

// OptionalCell is NULL for no text.
func OptionalCell(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func secondsCell(d time.Duration) *string { return new(fmt.Sprintf("%.1f", d.Seconds())) }
