package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
)

const (
	// maxColumns is the most columns in one shard.
	maxColumns = 4096
	// sampled is how many rows the counts of distinct values are taken from.
	sampled = 1 << 20
)

const tooLarge = "its files cannot be loaded within memory_limit"

// unreadable keeps even the line to the owner, since that tells of the number of rows.
func unreadable(kind format, err error) *unavailable {
	message, _, _ := strings.Cut(err.Error(), "\nLINE 1:")
	if strings.HasPrefix(message, "Out of Memory") {
		return &unavailable{public: tooLarge}
	}
	return &unavailable{fmt.Sprintf("its files cannot be read as %s", kind), errors.New(strings.TrimSpace(message))}
}

// loadTries bounds the loads of files that are replaced or rotated meanwhile.
const loadTries = 4

// loadSteady is load, of files that did no more than grow while they were read. It returns those.
func (ts *Tables) loadSteady(ctx context.Context, spec config.Table, files, vetted []file) ([]file, *version, *unavailable) {
	for range loadTries {
		settle(files)
		v, problem := ts.load(ctx, spec, files, vetted)
		now, gone := list(spec.Path)
		if ctx.Err() != nil || onlyGrew(files, now) {
			return files, v, problem
		}
		if v.release(); gone != nil {
			return nil, nil, gone
		}
		files = now
	}
	return nil, nil, &unavailable{public: "its files keep being replaced while they are read"}
}

// load reads the files, and returns a version with one user. The vetted files are
// known to have the labelled columns.
func (ts *Tables) load(ctx context.Context, spec config.Table, files, vetted []file) (*version, *unavailable) {
	from, kind, problem := reader(spec, files)
	if problem != nil {
		return nil, problem
	}
	if kind != csv && len(spec.Types) > 0 {
		var casts []string
		for _, t := range spec.Types {
			casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltree.Ident(t.Column), t.Type))
		}
		from = fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", strings.Join(casts, ", "), from)
	}
	v := &version{db: ts.db, from: from, files: files, token: rand.Uint64() | 1}
	v.users.Store(1)
	// Text is parsed once. Parquet can be read where it lies, and is stored later if there is room.
	if kind != parquet {
		if err := v.store(ctx, ts.loads.Add(1)); err != nil {
			return nil, unreadable(kind, err)
		}
	}
	if problem = v.survey(ctx, spec, kind); problem == nil {
		problem = ts.vet(ctx, spec, files, vetted, v.columns)
	}
	if problem != nil {
		v.release()
		return nil, problem
	}
	return v, nil
}

// survey finds the version's columns and rounded counts.
func (v *version) survey(ctx context.Context, spec config.Table, kind format) *unavailable {
	var err error
	if v.columns, err = describe(ctx, v.db, "FROM "+v.from); err != nil {
		return unreadable(kind, err)
	}
	switch {
	case len(v.columns) > maxColumns:
		return &unavailable{public: fmt.Sprintf("it has more than %d columns", maxColumns)}
	case catalog.Find(v.columns, catalog.NodeColumn) >= 0:
		return &unavailable{public: "its files have a column " + catalog.NodeColumn + ", a name that edged keeps for the shard's owner"}
	case kind == csv && len(v.columns) == 1 && spec.Delimiter == "":
		if problem := v.ragged(ctx, spec); problem != nil {
			return problem
		}
	}
	counts, distinct := []string{"count(*)"}, []string{}
	for _, c := range v.columns {
		distinct = append(distinct, fmt.Sprintf("approx_count_distinct(%s)", sqltree.Ident(c.Name)))
		if v.stored() {
			counts = append(counts, fmt.Sprintf("count(%s)", sqltree.Ident(c.Name)))
		}
	}
	filled, err := v.numbers(ctx, counts, v.from)
	if err != nil {
		return unreadable(kind, err)
	}
	values, err := v.numbers(ctx, distinct, fmt.Sprintf("(FROM %s LIMIT %d)", v.from, sampled))
	if err != nil {
		return unreadable(kind, err)
	}
	rows, fewer := filled[0], values
	if rows > sampled {
		if fewer, err = v.numbers(ctx, distinct, fmt.Sprintf("(FROM %s LIMIT %d)", v.from, sampled/4)); err != nil {
			return unreadable(kind, err)
		}
	}
	v.rows = catalog.Blur(rows)
	for i := range v.columns {
		c := &v.columns[i]
		// Past the sample, values go on growing as they did within it: a key's with the rows, and a category's not at all.
		growth := min(max(math.Log2(float64(values[i]+1)/float64(fewer[i]+1))/2, 0), 1)
		values[i] = uint64(float64(values[i]) * math.Pow(float64(rows)/sampled, growth))
		c.Distinct = catalog.Blur(min(values[i], rows))
		declared := slices.ContainsFunc(spec.Types, func(t config.ColumnType) bool { return sqltree.Same(t.Column, c.Name) })
		if v.stored() && filled[i+1] == 0 && !declared {
			c.Type = catalog.Untyped
		}
	}
	return nil
}

// ragged reports a CSV file that was read as one column of whole lines, which is
// what the reader falls back to if rows differ in their number of fields.
func (v *version) ragged(ctx context.Context, spec config.Table) *unavailable {
	name, first := v.columns[0].Name, max(*cmp.Or(spec.Skip, new(0)), 0)+1
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		count := strings.Count(name, delimiter)
		fields := fmt.Sprintf("len(string_split(CAST(%s AS VARCHAR), %s)) - 1", sqltree.Ident(name), sqltree.Literal(delimiter))
		found, err := v.numbers(ctx, []string{fmt.Sprintf("coalesce(min(rowid + 1) FILTER (%s <> %d), 0)", fields, count), fmt.Sprintf("count(*) FILTER (%s > 0) * 2 // greatest(count(*), 1)", fields)}, v.from)
		if err != nil {
			return unreadable(csv, err)
		}
		// A column of text may have a comma here and there, but not in most rows.
		if found[0] > 0 && (count > 0 || found[1] > 0) {
			return &unavailable{"its rows do not all have the same number of fields", fmt.Errorf(
				"line %d differs from line %d; mend it, or set skip to pass over a title, or delimiter if there is one column", first+int(found[0]), first)}
		}
	}
	return nil
}

func (v *version) numbers(ctx context.Context, aggregates []string, from string) ([]uint64, error) {
	numbers, into := make([]uint64, len(aggregates)), make([]any, len(aggregates))
	for i := range into {
		into[i] = &numbers[i]
	}
	return numbers, v.db.QueryRowContext(ctx, fmt.Sprintf("SELECT %s FROM %s", strings.Join(aggregates, ", "), from)).Scan(into...)
}
