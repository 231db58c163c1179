// Package partition cuts a job into atomic units: a file each, chunks of one
// large file, or the points of a parameter grid. A unit says where its input
// lies and holds none of it, so a job's units are small whatever its size.
// The same input always gives the same units, which lets a job be resumed.
package partition

import (
	"slices"
	"strings"
)

// File is an input file.
type File struct {
	// Name is relative and slash-separated.
	Name string
	Size int64
}

// Span is a range of a file's bytes.
type Span struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// Unit is a piece of work that needs no other. Its input is the Header and
// then the Body of its File or, for a grid's point, its [Unit.Text].
type Unit struct {
	// Name is unique in the job.
	Name   string    `json:"name"`
	File   string    `json:"file,omitzero"`
	Header Span      `json:"header,omitzero"`
	Body   Span      `json:"body,omitzero"`
	Point  []Setting `json:"point,omitzero"`
}

// Size returns the number of bytes in the unit's input.
func (u Unit) Size() int64 { return u.Header.Length + u.Body.Length + int64(len(u.Text())) }

// Files returns a unit for each file, in the order of their names.
func Files(files []File) []Unit {
	units := make([]Unit, len(files))
	for i, f := range files {
		units[i] = Unit{Name: f.Name, File: f.Name, Body: Span{Length: f.Size}}
	}
	slices.SortFunc(units, func(a, b Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}
