package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/gather"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/tasks/internal/transfer"
)

// maxHeader is the most of an input's header that is compared with an output's.
const maxHeader = 1 << 20

// Gather returns the gather step's unit, whose input is the outputs of a batch. None may be under way.
func (o *Outputs) Gather(in Inputs, b Batch) (u Unit, warnings []string, err error) {
	g := o.spec.Gather
	// A gathered file that is there was made of other outputs, so it is not to be kept.
	if o.spec.Existing == job.Skip && !o.overwrite {
		o.overwrite = true
		if o.exists(g.File) {
			warnings = append(warnings, "replacing "+g.File)
		}
	}
	var pieces []gather.Piece
	var table []gather.Output
	asTable := gathersTable(o.spec)
	for _, f := range b {
		header := in.header(f)
		for _, u := range f.units {
			name := u.Name + outputSuffix
			size, examined, err := examine(o.root, name, asTable, header)
			if err != nil {
				return Unit{}, warnings, fmt.Errorf("cannot read the output %s: %w", name, fault.Reason(err))
			}
			if asTable {
				table = append(table, examined)
			} else {
				pieces = append(pieces, gather.Piece{Name: name, End: size})
			}
		}
	}
	if asTable {
		var warning string
		pieces, warning = gather.Join(table, g.Header)
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return Unit{Unit: &partition.Unit{Name: g.File}, file: &File{}, pieces: &pieces}, warnings, nil
}

// gathersTable reports whether a job's outputs are to be joined as CSV.
func gathersTable(spec job.Spec) bool {
	g := spec.Gather
	ext := strings.ToLower(filepath.Ext(g.File))
	return spec.Cut != nil && spec.Cut.CSV || g.Header != nil && *g.Header || ext == ".csv" || ext == ".tsv"
}

// header returns that of a file's chunks, or nil. It is only a hint to what the outputs'
// is, so the job goes on without it if the file has since been taken away.
func (in Inputs) header(f *File) []byte {
	if len(f.units) == 0 || f.units[0].Header.Length == 0 {
		return nil
	}
	src, err := in.Open(Unit{Unit: &partition.Unit{File: f.Name, Header: f.units[0].Header}, file: f})
	if err != nil {
		return nil
	}
	defer src.Close()
	header, _ := io.ReadAll(io.LimitReader(src, maxHeader))
	return header
}

func examine(root *os.Root, name string, asTable bool, header []byte) (size int64, examined gather.Output, err error) {
	f, err := root.Open(name)
	if err != nil {
		return 0, examined, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, examined, err
	}
	if asTable {
		examined, err = gather.Examine(name, f, info.Size(), header)
	}
	return info.Size(), examined, err
}

// OpenGathered returns the input of the gather step's unit.
func (o *Outputs) OpenGathered(u Unit) transfer.Source {
	var size int64
	for _, p := range *u.pieces {
		size += p.Size()
	}
	r := &pieceReader{root: o.root, pieces: *u.pieces}
	return transfer.NewSource(r, size, r.closeFile)
}

// pieceReader reads pieces in turn, and has one file open at a time.
type pieceReader struct {
	root   *os.Root
	pieces []gather.Piece
	file   *os.File
	rest   io.Reader
}

func (r *pieceReader) Read(p []byte) (int, error) {
	for {
		if r.file == nil {
			if err := r.openNext(); err != nil {
				return 0, err
			}
		}
		n, err := r.rest.Read(p)
		if errors.Is(err, io.EOF) {
			r.closeFile()
			err = nil
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
}

func (r *pieceReader) openNext() error {
	if len(r.pieces) == 0 {
		return io.EOF
	}
	next := r.pieces[0]
	f, err := r.root.Open(next.Name)
	if err != nil {
		return err
	}
	r.file, r.pieces = f, r.pieces[1:]
	r.rest = io.MultiReader(strings.NewReader(next.Before), io.NewSectionReader(f, next.Start, next.End-next.Start))
	return nil
}

func (r *pieceReader) closeFile() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}
