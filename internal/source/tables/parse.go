package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
)

// maxOpenFiles is how many files a load keeps open: the newest text files, or all its SQLite files.
const maxOpenFiles = 256

// rowFile is a file whose rows can be read twice, and are the same both times.
type rowFile interface {
	// survey is the first pass, which shows the table what the file holds.
	survey(context.Context, *tabular.Table) (*tabular.Part, error)
	// write is the second, which writes its rows as clean CSV.
	write(context.Context, *tabular.Table, *tabular.Part, io.Writer) error
	close()
}

// parse stores the rows of text or SQLite files.
func (l *loader) parse(ctx context.Context, v *version) error {
	table := tabular.New(settingsOf(l.spec), func(lines []byte) (tabular.Dialect, error) { return l.sniff(ctx, lines) })
	files := withoutTwins(v.files, table.Note)
	// A twin's history would stay due, and have the table read again at every look.
	l.histories.keepOnly(files)
	open := l.textFiles
	if l.kind == sqlite {
		open = l.sqliteFiles
	}
	readers, err := open(files)
	for _, r := range readers {
		defer r.close()
	}
	if err != nil {
		return err
	}
	awaitTick(v.files)

	parts := make([]*tabular.Part, len(readers))
	var withRows []*textFile
	for i, r := range readers {
		parts[i], err = r.survey(ctx, table)
		if err != nil {
			return err
		}
		if f, ok := r.(*sqliteFile); ok && f.readsClock {
			v.volatile = true
		}
		if f, ok := r.(*textFile); ok && parts[i].HasRows() {
			withRows = append(withRows, f)
		}
	}
	noteCopies(withRows, table.Note)
	columns, err := l.infer(table, files, parts)
	if err != nil {
		return err
	}
	v.notes = table.Notes()
	for _, c := range columns {
		if c.Blank {
			v.blank = append(v.blank, c.Name)
		}
	}

	return l.pipe(ctx, v, table, columns, func(to io.Writer) error {
		for i, r := range readers {
			if err := r.write(ctx, table, parts[i], to); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *loader) sqliteFiles(files []file) (readers []rowFile, err error) {
	if len(files) > maxOpenFiles {
		return nil, &unavailable{public: fmt.Sprintf("its path matches more than %d SQLite files", maxOpenFiles)}
	}
	// A copy may have to go to disk, so it is made only once a writer has been in the way.
	var copyTo *spool.Pool
	if l.retrying {
		copyTo = l.spool
	}
	for _, f := range files {
		l.histories[f.path] = history{file: f}
		readers = append(readers, &sqliteFile{path: f.path, table: l.spec.Table, copyTo: copyTo})
	}
	return readers, nil
}

// textFiles opens the newest files, which a rotation is most likely to rename. The caller closes them, even after an error.
func (l *loader) textFiles(files []file) (readers []rowFile, err error) {
	texts := make([]*textFile, len(files))
	for i, f := range files {
		texts[i] = &textFile{file: f, spec: &l.spec, kind: l.kind, histories: l.histories}
		readers = append(readers, texts[i])
	}
	slices.SortFunc(texts, func(a, b *textFile) int { return cmp.Compare(b.changed, a.changed) })
	for _, f := range texts[:min(len(texts), maxOpenFiles)] {
		f.held, err = f.open()
		if err != nil {
			return readers, err
		}
	}
	// A log that was rotated while it was listed may be there under neither name, or both.
	if now, problem := list(l.spec); problem != nil || !onlyGrew(files, now) {
		return readers, errChanged
	}
	return readers, nil
}

func settingsOf(s tablespec.Table) tabular.Settings {
	set := tabular.Settings{
		Nulls: s.Nulls, Delimiter: s.Delimiter, Quote: s.Quote, Escape: s.Escape, Decimal: s.Decimal, DateFormat: s.DateFormat,
		Skip: s.Skip, Units: s.Units, Footer: s.Footer, Header: s.Header, Types: map[string]string{},
	}
	for _, t := range s.Types {
		set.Types[strings.ToLower(t.Column)] = t.Type
	}
	return set
}

// infer returns the columns of the surveyed files, if SQL can reach each one that the config names.
func (l *loader) infer(table *tabular.Table, files []file, parts []*tabular.Part) ([]tabular.Column, error) {
	for i, part := range parts {
		if err := checkLabelled(l.spec.Labels, files[i].path, func(name string) (bool, bool) { return table.Holds(part, name) }); err != nil {
			return nil, err
		}
	}
	columns, err := table.Infer()
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, &unavailable{public: noData, detail: errors.New("the files have no header or row")}
	}
	var named []catalog.Column
	for _, c := range columns {
		named = append(named, catalog.Column{Name: c.Name})
	}
	for _, t := range l.spec.Types {
		if catalog.Find(named, t.Column) < 0 {
			return nil, &unavailable{public: fmt.Sprintf("its files have no column %q, for which a type is set", t.Column),
				detail: fmt.Errorf("see line %d of its config; the columns are %s", t.Line, listColumns(named))}
		}
	}
	// Files unite in any letter case, but a label holds only as SQL compares names.
	return columns, checkLabelled(l.spec.Labels, l.spec.Path, among(named))
}

// sniff asks DuckDB how lines of CSV are delimited and quoted. It is asked nothing else,
// since it takes 25/04/26 for a day in 2025, and a ragged row for the header.
func (l *loader) sniff(ctx context.Context, lines []byte) (d tabular.Dialect, err error) {
	sample, err := l.spool.New()
	if err != nil {
		return d, err
	}
	defer sample.Close()
	if _, err := sample.Write(lines); err != nil {
		return d, err
	}
	query := fmt.Sprintf("SELECT Delimiter, Quote, Escape FROM sniff_csv('%s', all_varchar = true, comment = '', skip = 0, max_line_size = %d, buffer_size = %d)",
		sample.Path(), len(lines)+1024, 2*len(lines)+4096)
	var quote, escape string
	err = l.store.QueryRow(ctx, query, &d.Delimiter, &quote, &escape)
	// It has no opinion of lines that it cannot read, and their own reading will say why.
	if err != nil && engine.ClassOf(err) != engine.InvalidInput {
		return d, err
	}
	if len(quote) == 1 {
		d.Quote = quote[0]
	}
	if len(escape) == 1 && escape != quote {
		d.Escape = escape[0]
	}
	return d, nil
}
