package tabular

import (
	"io"
	"slices"
	"strings"
)

// Table reads the files of one table. Survey each, call [Table.Infer], and then write each.
type Table struct {
	set      Settings
	rules    *valueRules
	notes    *noteList
	detector *detector
	schema   *schema
	// memory is lent to the buffer of each file in turn.
	memory []byte
}

// New returns a table of no files.
func New(set Settings, sniff Sniffer) *Table {
	rules, notes := newValueRules(set), new(noteList)
	return &Table{
		set: set, rules: rules, notes: notes,
		detector: &detector{set: set, sniff: sniff, rules: rules, notes: notes},
		schema:   newSchema(set, notes),
	}
}

func (t *Table) newBuffer(name string, from io.Reader) *buffer {
	if t.memory == nil {
		t.memory = make([]byte, bufferSize)
	}
	return &buffer{place: place{name, "line"}, from: from, buf: t.memory[:0], line: 1}
}

func (t *Table) newSurvey(at place) *survey {
	part := &Part{place: at, number: len(t.schema.parts), end: noEnd}
	return &survey{Part: part, schema: t.schema, rules: t.rules, notes: t.notes}
}

// SurveyCSV takes in a file of UTF-8. It calls finished only if the file ends
// within a row, to learn whether that is all of the row.
func (t *Table) SurveyCSV(name string, from io.Reader, finished func() bool) (*Part, error) {
	b := t.newBuffer(name, from)
	if err := skipLines(b, t.set.Skip); err != nil {
		return nil, err
	}
	head, err := t.detector.head(b, finished)
	if err != nil {
		return nil, err
	}
	top, err := t.detector.dialect(head)
	if err != nil {
		return nil, err
	}
	s := t.newSurvey(b.place)
	if len(top.rows) == 0 {
		if !b.ended {
			return nil, s.problem(unclearHeader, b.line, "thousands of empty rows start here; set skip to pass over them")
		}
		s.end = 0
		return s.close(""), nil
	}
	layout, names, err := t.detector.layout(s.place, top)
	if err != nil {
		return nil, err
	}
	s.layout = layout
	if err := s.name(names); err != nil {
		return nil, err
	}
	c := csvSurvey{survey: s, footerRows: t.set.Footer, named: namedWidth(layout, names)}
	if err := c.run(newCSVRows(b, layout, t.set.Units), finished); err != nil {
		return nil, err
	}
	c.noteTotal()
	return s.close(top.Delimiter + strings.Join(names, top.Delimiter)), nil
}

// SurveyJSON takes in a file of UTF-8.
func (t *Table) SurveyJSON(name string, from io.Reader) (*Part, error) {
	b := t.newBuffer(name, from)
	s := t.newSurvey(b.place)
	s.json = true
	if err := s.addJSON(newJSONRows(b)); err != nil {
		return nil, err
	}
	return s.close(strings.Join(s.names, "\n")), nil
}

// Rows is a table in a database. It calls each for every row, in the same order each time.
type Rows func(each func([]Cell) error) error

// SurveyRows takes in a table of a database.
func (t *Table) SurveyRows(name string, columns []string, rows Rows) (*Part, error) {
	s := t.newSurvey(place{name, "row"})
	if err := s.name(columns); err != nil {
		return nil, err
	}
	if err := rows(s.addStored); err != nil {
		return nil, err
	}
	return s.close(""), nil
}

// Holds reports whether a file has a column, and whether it has it twice. A file with nothing in it has all.
func (t *Table) Holds(p *Part, name string) (has, twice bool) {
	i, found := t.schema.find(name)
	has = found && slices.ContainsFunc(p.fields, func(f field) bool { return int(f.column) == i })
	return has || len(p.fields) == 0, has && slices.Contains(p.twice, i)
}

// Infer chooses how each column is read, once all the files are surveyed.
func (t *Table) Infer() ([]Column, error) { return t.schema.infer() }

// Note adds to the notes.
func (t *Table) Note(w Warning, detail string) { t.notes.add(w, detail) }

// Notes returns the table's notes, which have each of its warnings at least once.
func (t *Table) Notes() []Note { return t.notes.all }

// RowSize returns a bound on the bytes of one row that [Table.Write] writes.
func (t *Table) RowSize() int { return 2*t.schema.longest + 32*(len(t.schema.columns)+2) }

// Write writes the rows of a CSV or JSON file, which it must be given as the survey was.
//
// They are CSV with commas, double quotes and no header, in which NULL is an empty
// field with no quotes. Each row ends in one more field, which is its line.
func (t *Table) Write(p *Part, from io.Reader, to io.Writer) error {
	w := newWriter(p, t.schema, t.rules, to)
	if err := t.writeFile(w, t.newBuffer(p.file, from)); err != nil {
		return err
	}
	return w.flush()
}

func (t *Table) writeFile(w *writer, b *buffer) error {
	if w.json {
		return w.writeJSON(newJSONRows(b))
	}
	if err := skipLines(b, t.set.Skip); err != nil {
		return err
	}
	return w.writeCSV(newCSVRows(b, w.layout, t.set.Units))
}

// WriteRows is Write for a table of a database.
func (t *Table) WriteRows(p *Part, rows Rows, to io.Writer) error {
	w, line := newWriter(p, t.schema, t.rules, to), 0
	err := rows(func(cells []Cell) error {
		line++
		return w.write(row{line, cells})
	})
	if err != nil {
		return err
	}
	return w.flush()
}

// Locate returns the file and line that the last field of a row stands for.
func (t *Table) Locate(last int64) string {
	return t.schema.parts[last>>lineBits].at(int(last&(1<<lineBits-1)), "")
}
