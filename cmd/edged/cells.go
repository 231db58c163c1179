package main

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/render"
)

func intCell[T ~int | ~int64](n T) *string { return new(strconv.FormatInt(int64(n), 10)) }

// listCell is for a [render.RawJSON] column: an array in JSON, and otherwise
// the items between commas.
func listCell(format render.Format, items []string) *string {
	if format != render.JSON && format != render.JSONLines {
		return new(strings.Join(items, ","))
	}
	text, _ := json.Marshal(append([]string{}, items...)) // strings always encode
	return new(string(text))
}

// optionalCell is NULL for no text.
func optionalCell(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
