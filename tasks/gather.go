package tasks

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/gather"
	"github.com/edged/edged/partition"
)

// gather makes one file of all the outputs, as one more unit.
func (d *director) gather() {
	g := d.spec.Gather
	// What it replaces was made of other outputs.
	if d.outputs.existing == job.Skip {
		d.outputs.existing = job.Overwrite
		if exists(d.spec, g.File) {
			d.warn("replacing %s", g.File)
		}
	}
	d.update(func(s *job.Status) { s.Units++ })
	pieces, err := d.pieces()
	if err != nil {
		d.giveUp(job.Failure{Unit: g.File, Status: -1, Why: err.Error()})
		return
	}
	u := unit{Unit: &partition.Unit{Name: g.File}, from: &inputFile{}, gathers: &pieces}
	src := d.outputs.joined(pieces)
	defer src.Close()
	if g.Stage != nil {
		d.mu.Lock()
		d.units = append(d.units, u)
		d.mu.Unlock()
		d.board.Gather(src.size, d.outputProvenance().Label)
		d.loop()
		return
	}
	temp, err := d.outputs.write(func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	})
	if err != nil {
		d.stop(err)
		return
	}
	d.uncommitted.Add(1)
	d.commits <- &output{name: g.File, temp: temp, from: u.from}
}

// gathersTable reports whether a job's outputs are to be joined as CSV.
func gathersTable(spec job.Spec) bool {
	g := spec.Gather
	return spec.Cut != nil && spec.Cut.CSV || g.Header != nil && *g.Header || slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(g.File)))
}

// pieces returns what the gather step reads.
func (d *director) pieces() (pieces []gather.Piece, err error) {
	var table []gather.Output
	asTable := gathersTable(d.spec)
	for _, f := range d.listed {
		header := d.inputs.header(f)
		for _, u := range f.units {
			name := u.Name + outputSuffix
			size, examined, err := d.outputs.examine(name, asTable, header)
			if err != nil {
				return nil, fmt.Errorf("cannot read the output %s: %w", name, fault.Reason(err))
			}
			if asTable {
				table = append(table, examined)
			} else {
				pieces = append(pieces, gather.Piece{Name: name, End: size})
			}
		}
	}
	if !asTable {
		return pieces, nil
	}
	pieces, warning := gather.Join(table, d.spec.Gather.Header)
	if warning != "" {
		d.warn("%s", warning)
	}
	return pieces, nil
}

// header returns that of a file's chunks, or nil. It is only a hint to what the outputs'
// is, so the job goes on without it if the file has since been taken away.
func (in inputs) header(f *inputFile) []byte {
	if len(f.units) == 0 || f.units[0].Header.Length == 0 {
		return nil
	}
	src, err := in.open(unit{Unit: &partition.Unit{File: f.name, Header: f.units[0].Header}, from: f})
	if err != nil {
		return nil
	}
	defer src.Close()
	header, _ := io.ReadAll(io.LimitReader(src, maxHeader))
	return header
}

// maxHeader is the most of an input's header that is compared with an output's.
const maxHeader = 1 << 20

func (o *outputs) examine(name string, asTable bool, header []byte) (size int64, examined gather.Output, err error) {
	f, err := o.root.Open(name)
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

// joined returns pieces of outputs, one after another.
func (o *outputs) joined(pieces []gather.Piece) source {
	var size int64
	for _, p := range pieces {
		size += p.Size()
	}
	c := &chain{root: o.root, pieces: pieces}
	return exactly(c, size, c)
}

// chain reads pieces in turn, and has one file open at a time.
type chain struct {
	root   *os.Root
	pieces []gather.Piece
	file   *os.File
	rest   io.Reader
}

func (c *chain) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if c.file == nil {
			if len(c.pieces) == 0 {
				return 0, io.EOF
			}
			next := c.pieces[0]
			if c.file, err = c.root.Open(next.Name); err != nil {
				return 0, err
			}
			c.pieces = c.pieces[1:]
			c.rest = io.MultiReader(strings.NewReader(next.Before), io.NewSectionReader(c.file, next.Start, next.End-next.Start))
		}
		if n, err = c.rest.Read(p); errors.Is(err, io.EOF) {
			err, c.file = c.file.Close(), nil
		}
	}
	return n, err
}

func (c *chain) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}
