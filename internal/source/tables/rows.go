package tables

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// maxHeld is how many files a load keeps open: the newest text files, or all its SQLite files.
const maxHeld = 256

// source is a file whose rows can be read twice, and are the same both times.
type source interface {
	survey(context.Context, *tabular.Table) (*tabular.Part, error)
	write(context.Context, *tabular.Table, *tabular.Part, io.Writer) error
	close()
}

// databaseFile is a table in an SQLite file.
type databaseFile struct {
	*loader
	path     string
	snapshot *sqlitefile.Snapshot
	rows     tabular.Rows
}

func (f *databaseFile) survey(ctx context.Context, table *tabular.Table) (_ *tabular.Part, err error) {
	// A copy may have to go to disk, so it is made only once a writer has been in the way.
	var pool *spool.Pool
	if f.disturbed {
		pool = f.spool
	}
	if f.snapshot, err = sqlitefile.Open(ctx, f.path, pool); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	var columns []string
	if columns, f.rows, err = f.snapshot.Table(ctx, f.spec.Table); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	timed, err := f.snapshot.ReadsClock(ctx, f.spec.Table)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	f.readsClock = f.readsClock || timed
	return table.SurveyRows(f.path, columns, f.rows)
}

func (f *databaseFile) write(_ context.Context, table *tabular.Table, part *tabular.Part, to io.Writer) error {
	return table.WriteRows(part, f.rows, to)
}

func (f *databaseFile) close() {
	if f.snapshot != nil {
		f.snapshot.Close()
	}
}

// sources returns one for each file, even with an error. The caller closes them.
func (l *loader) sources(files []file) (sources []source, err error) {
	if l.kind == sqlite {
		if len(files) > maxHeld {
			return nil, &unavailable{public: fmt.Sprintf("its path matches more than %d SQLite files", maxHeld)}
		}
		for _, f := range files {
			l.trails[f.path] = trail{file: f}
			sources = append(sources, &databaseFile{loader: l, path: f.path})
		}
		return sources, nil
	}
	texts := make([]*textFile, len(files))
	for i, f := range files {
		texts[i] = &textFile{loader: l, file: f}
		sources = append(sources, texts[i])
	}
	slices.SortFunc(texts, func(a, b *textFile) int { return cmp.Compare(b.changed, a.changed) })
	for _, f := range texts[:min(len(texts), maxHeld)] {
		if f.held, err = f.open(); err != nil {
			return sources, err
		}
	}
	// A log that was rotated while it was listed may be there under neither name, or both.
	if now, gone := list(l.spec); gone != nil || !onlyGrew(files, now) {
		return sources, errChanged
	}
	return sources, nil
}

func (l *loader) settings() tabular.Settings {
	s := l.spec
	set := tabular.Settings{
		Nulls: s.Nulls, Delimiter: s.Delimiter, Quote: s.Quote, Escape: s.Escape, Decimal: s.Decimal, DateFormat: s.DateFormat,
		Skip: s.Skip, Units: s.Units, Footer: s.Footer, Header: s.Header, Types: map[string]string{},
	}
	for _, t := range s.Types {
		set.Types[strings.ToLower(t.Column)] = t.Type
	}
	return set
}

// parse stores the rows of text or SQLite files.
func (l *loader) parse(ctx context.Context, v *version) error {
	table := tabular.New(l.settings(), func(lines []byte) (tabular.Dialect, error) { return l.sniff(ctx, lines) })
	files := withoutTwins(v.files, table.Note)
	// A twin's trail would stay due, and have the table read again at every look.
	l.trails.keepOnly(files)
	sources, err := l.sources(files)
	for _, s := range sources {
		defer s.close()
	}
	if err != nil {
		return err
	}
	settle(v.files)
	parts := make([]*tabular.Part, len(sources))
	for i, s := range sources {
		if parts[i], err = s.survey(ctx, table); err != nil {
			return err
		}
	}
	for i, part := range parts {
		if err := vet(l.spec, files[i], func(name string) (bool, bool) { return table.Holds(part, name) }); err != nil {
			return err
		}
	}
	columns, err := table.Infer()
	if err != nil {
		return err
	}
	if err := l.suits(columns); err != nil {
		return err
	}
	v.notes = table.Notes()
	for _, c := range columns {
		if c.Blank {
			v.blank = append(v.blank, c.Name)
		}
	}
	return l.pipe(ctx, v, table, columns, func(to io.Writer) error {
		for i, s := range sources {
			if err := s.write(ctx, table, parts[i], to); err != nil {
				return err
			}
		}
		return nil
	})
}

// suits checks that SQL can reach each column that the config names.
func (l *loader) suits(columns []tabular.Column) error {
	if len(columns) == 0 {
		return &unavailable{public: noData, detail: errors.New("the files have no header or row")}
	}
	var named []catalog.Column
	for _, c := range columns {
		named = append(named, catalog.Column{Name: c.Name})
	}
	for _, t := range l.spec.Types {
		if catalog.Find(named, t.Column) < 0 {
			return &unavailable{public: fmt.Sprintf("its files have no column %q, for which a type is set", t.Column),
				detail: fmt.Errorf("see line %d of its config; the columns are %s", t.Line, listed(named))}
		}
	}
	// Files unite in any letter case, but a label holds only as SQL compares names.
	return vet(l.spec, file{path: l.spec.Path}, func(name string) (bool, bool) { return catalog.Find(named, name) >= 0, false })
}

// failedRow is how the cast to a declared type tells where it failed.
var failedRow = regexp.MustCompile(`(?s)row (\d+), column (\d+), has (.*)`)

// pipe stores what write writes. Nothing goes to disk, and little of it is in memory at once.
func (l *loader) pipe(ctx context.Context, v *version, table *tabular.Table, columns []tabular.Column, write func(io.Writer) error) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	written := make(chan error, 1)
	var checks []castCheck
	v.from, checks = typedRows(spool.PathOf(r), columns, table.RowSize())
	go func() {
		written <- write(w)
		w.Close()
	}()
	err = v.store(ctx)
	w.Close() // frees the writer if DuckDB gave up
	if failed := <-written; failed != nil && (err == nil || !errors.Is(failed, os.ErrClosed)) {
		return failed
	} else if err == nil {
		return v.noteChecks(ctx, checks, table)
	}
	if m := failedRow.FindStringSubmatch(err.Error()); m != nil && engine.ClassOf(err) == engine.InvalidInput {
		row, _ := strconv.ParseInt(m[1], 10, 64)
		i, _ := strconv.Atoi(m[2])
		return &unavailable{public: fmt.Sprintf("its files cannot be read as %s: a value in column %q does not suit the declared type", l.kind, columns[i].Name),
			detail: fmt.Errorf("%s%.60q is no %s; mend it, add it to nulls, or change the column's type", table.Locate(row), m[3], columns[i].Declared)}
	}
	return err
}

// checkColumn names the column that has the line of each row which meets a check. No file's name starts with a space.
func checkColumn(i int) string { return fmt.Sprintf(`" check %d"`, i) }

// noteChecks notes each check that a stored row has met, and hides the checks' columns.
func (v *version) noteChecks(ctx context.Context, checks []castCheck, table *tabular.Table) error {
	if len(checks) == 0 {
		return nil
	}
	var names, firsts []string
	for i := range checks {
		names, firsts = append(names, checkColumn(i)), append(firsts, fmt.Sprintf("coalesce(min(%s), 0)", checkColumn(i)))
	}
	lines, err := v.db.Aggregate(ctx, firsts, v.from)
	if err != nil {
		return err
	}
	for i, line := range lines {
		if line > 0 {
			v.notes = append(v.notes, checks[i].note(table.Locate(int64(line))))
		}
	}
	v.from = fmt.Sprintf("(SELECT * EXCLUDE (%s) FROM %s)", strings.Join(names, ", "), v.from)
	return nil
}

// castFrom returns the type that a declared column's values are known to have, which spares most checks.
func castFrom(c tabular.Column) string {
	switch c.Found {
	case "BIGINT", "DOUBLE", "DATE":
		return c.Found
	case "TIMESTAMP":
		return "TIMESTAMP_NS"
	}
	return c.Type
}

// typedRows returns the item of FROM that reads what a [tabular.Table] writes, with a last column for each of the checks.
func typedRows(path string, columns []tabular.Column, rowSize int) (from string, checks []castCheck) {
	var types, list []string
	for i, c := range columns {
		text := fmt.Sprintf("plain.c%d", i)
		value, typ := text, c.Type
		switch {
		case c.Structure != "":
			value = fmt.Sprintf("json_transform(%s, %s)", text, sqltree.Literal(c.Structure))
		case c.Type == "BLOB":
			value, typ = "unhex("+text+")", "VARCHAR"
		}
		if c.Declared != "" {
			checks = append(checks, castChecks(declaredLosses, c.Name, value, castFrom(c), c.Declared)...)
			value = fmt.Sprintf("coalesce(TRY_CAST(%s AS %s), CASE WHEN %s IS NOT NULL THEN error(concat('row ', plain.line, ', column %d, has ', %[3]s)) END)", value, c.Declared, text, i)
		}
		types, list = append(types, fmt.Sprintf("c%d: %s", i, sqltree.Literal(typ))), append(list, value+" AS "+sqltree.Ident(c.Name))
	}
	for i, c := range checks {
		list = append(list, fmt.Sprintf("CASE WHEN %s THEN plain.line END AS %s", c.condition, checkColumn(i)))
	}
	rowSize = max(rowSize, 64<<10)
	return fmt.Sprintf(`(SELECT %s FROM read_csv('%s', columns = {%s, line: 'BIGINT'}, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', `+
		`new_line = '\n', allow_quoted_nulls = false, hive_partitioning = false, parallel = false, max_line_size = %d, buffer_size = %d) AS plain)`,
		strings.Join(list, ", "), path, strings.Join(types, ", "), rowSize, max(2*rowSize, 1<<20)), checks
}

// sniff asks DuckDB how lines of CSV are written.
func (l *loader) sniff(ctx context.Context, lines []byte) (d tabular.Dialect, err error) {
	sample, err := l.spool.New()
	if err != nil {
		return d, err
	}
	defer sample.Close()
	if _, err := io.Copy(sample, bytes.NewReader(lines)); err != nil {
		return d, err
	}
	var quote, escape string
	err = l.db.QueryRow(ctx, fmt.Sprintf("SELECT Delimiter, Quote, Escape FROM sniff_csv('%s', all_varchar = true, comment = '', skip = 0, max_line_size = %d, buffer_size = %d)",
		sample.Path(), len(lines)+1024, 2*len(lines)+4096), &d.Delimiter, &quote, &escape)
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
