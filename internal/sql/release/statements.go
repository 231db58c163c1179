package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// The tables that the statements read. Those of the stored release hold no value of a
// row, only digests, and a cell's key and measures as text.
const (
	// Shard has the rows.
	Shard = "shard"
	// Values is stored: cell, key, measures.
	Values = "stored_values"
	// Tally is stored: cell, track, value, unit, n. It counts the rows of each cell's last release.
	Tally = "stored_tally"
	// Cohorts is stored: cell, aspect, item, copy, unit, cohort, absent. It has each row that was in a
	// release, and for how many of its cell's releases it has been absent since.
	Cohorts = "stored_cohorts"
	// TallyNow is the output of [Statements.Tally].
	TallyNow = "tally_now"
	// Chosen is a list of cells: cell, and live, which is 0 for one that is being withdrawn.
	Chosen = "chosen"
)

// absentReleases is for how many releases of its cell a row that is gone is remembered.
const absentReleases = 64

// Column is a column of the shard, with its DuckDB type.
type Column struct{ Name, Type string }

// Statements writes the SQL for a survey of a shard.
type Statements struct {
	*Survey
	Columns []Column
}

// kind is the same for types in which equal values have the same [canonical] text.
func kind(typ string) string {
	switch t := sqltype.Of(typ); {
	case fitsHugeint(t) || t.Is(sqltype.Decimal, "DOUBLE", "FLOAT"):
		return "a number"
	case t.Is("DATE", "TIMESTAMP"):
		return "a date or a timestamp"
	}
	return typ
}

// canonical returns SQL for a value's text. One row with a fraction can turn a column's
// type from BIGINT to DOUBLE, and that must not pass for a change to every row.
func canonical(value, typ string) string {
	text := fmt.Sprintf("CAST(%s AS VARCHAR)", value)
	without := func(text, suffix string) string {
		return fmt.Sprintf("CASE WHEN suffix(%[1]s, '%s') THEN left(%[1]s, -%[3]d) ELSE %[1]s END", text, suffix, len(suffix))
	}
	switch t := sqltype.Of(typ); {
	case t.Is("DOUBLE", "FLOAT"):
		return fmt.Sprintf("CASE WHEN %s = 0 THEN '0' ELSE %s END", value, without(text, ".0"))
	case t.Is("TIMESTAMP"):
		return without(text, " 00:00:00")
	case t.Is(sqltype.Decimal) && t.Scale > 0:
		return fmt.Sprintf("rtrim(rtrim(%s, '0'), '.')", text)
	}
	return text
}

// digest returns SQL for so many bits of a text's MD5, which unlike hash() every DuckDB agrees on.
func digest(text string, bits int) string {
	return fmt.Sprintf("CAST(md5_number_lower(%s) >> %d AS BIGINT)", text, 64-bits)
}

// Digests of rows need only differ within a cell, and short ones keep the stored release small.
const (
	cellBits = 63
	rowBits  = 32
)

func rowHash(values []string) string {
	return fmt.Sprintf("CAST(hash(%s) >> %d AS BIGINT)", strings.Join(append([]string{"0"}, values...), ", "), 64-rowBits)
}

// names returns the statements' names for the shard's columns.
func (s Statements) names() (names []string) {
	for i := range s.Columns {
		names = append(names, fmt.Sprintf("c%d", i))
	}
	return names
}

// column returns the statements' name for one of the shard's, and its type. One that the shard has lost is NULL.
func (s Statements) column(name string) (value, typ string) {
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return sqltree.Same(c.Name, name) }); i >= 0 && name != "" {
		return fmt.Sprintf("c%d", i), s.Columns[i].Type
	}
	return "CAST(NULL AS BIGINT)", "BIGINT"
}

func (s Statements) digestOf(column string) string {
	return digest(canonical(s.column(column)), rowBits)
}

// Retyped notes the kinds of the columns that hold values. It returns one whose
// kind was another, if there is one, since its cells cannot then be compared.
func (s Statements) Retyped(empty func(column string) bool) (column, was string) {
	columns := s.series.by()
	for _, t := range s.Tracks {
		if t.Aspect == Value {
			columns = append(columns, t.Column, t.Unit)
		} else {
			columns = append(columns, t.Unit)
		}
	}
	kinds := map[string]string{}
	maps.Copy(kinds, s.Kinds)
	for _, name := range columns {
		if name == "" || empty(name) {
			continue
		}
		_, typ := s.column(name)
		if was, known := kinds[name]; known && was != kind(typ) {
			return name, was
		}
		kinds[name] = kind(typ)
	}
	s.Kinds = kinds
	return "", ""
}

// keys returns a query that gives each cell's by columns, its key as text, its ID and the aggregates.
func (s Statements) keys(aggregates ...string) string {
	groups, texts := []string{"k"}, []string{}
	for _, name := range s.series.by() {
		value, typ := s.column(name)
		groups = append(groups, value)
		texts = append(texts, canonical(value, typ))
	}
	return fmt.Sprintf("SELECT *, CAST([%s] AS VARCHAR[]) AS key, %s AS cell FROM (SELECT %s FROM (SELECT *, 0 AS k FROM %s) GROUP BY %s)",
		strings.Join(texts, ", "), digest("CAST(to_json(key) AS VARCHAR)", cellBits), strings.Join(slices.Concat(groups, aggregates), ", "), s.source(), strings.Join(groups, ", "))
}

func (s Statements) source() string {
	return fmt.Sprintf("%s AS source(%s)", Shard, strings.Join(s.names(), ", "))
}

// with starts a statement. It defines keys, and r, which has the rows with their
// cells. Without an edition it also defines the stored tables, as empty.
func (s Statements) with(stored bool) string {
	equal := []string{"true"}
	for _, name := range s.series.by() {
		value, _ := s.column(name)
		equal = append(equal, fmt.Sprintf("source.%s IS NOT DISTINCT FROM keys.%[1]s", value))
	}
	text := fmt.Sprintf("WITH keys AS (%s), r AS NOT MATERIALIZED (SELECT cell, source.* FROM %s JOIN keys ON %s)", s.keys(), s.source(), strings.Join(equal, " AND "))
	if !stored {
		const none = "CAST(NULL AS BIGINT)"
		text += fmt.Sprintf(`, %s(cell, key, measures) AS (SELECT %[4]s, CAST([] AS VARCHAR[]), CAST([] AS VARCHAR[]) LIMIT 0),
			%[2]s(cell, track, value, unit, n) AS (SELECT %[4]s, %[4]s, %[4]s, %[4]s, %[4]s LIMIT 0),
			%[3]s(cell, aspect, item, copy, unit, cohort, absent) AS (SELECT %[4]s, %[4]s, %[4]s, %[4]s, %[4]s, %[4]s, %[4]s LIMIT 0)`, Values, Tally, Cohorts, none)
	}
	return text
}

// Keys gives, for up to so many cells, the ID, a hash of the rows that is not 0, and then the digest of each by column's value.
func (s Statements) Keys(limit int) string {
	list := []string{"cell", "rows_hash"}
	for i := range s.series.by() {
		list = append(list, fmt.Sprintf("coalesce(%s, -1)", digest(fmt.Sprintf("key[%d]", i+1), cellBits)))
	}
	hash := fmt.Sprintf("CAST(hash(sum(hash(%s))) >> 1 AS BIGINT) | 1 AS rows_hash", strings.Join(s.names(), ", "))
	return fmt.Sprintf("SELECT %s FROM (%s) LIMIT %d", strings.Join(list, ", "), s.keys(hash), limit)
}

// Tally gives the table [TallyNow], for the chosen cells.
func (s Statements) Tally() string {
	var tracks []string
	for i, t := range s.Tracks {
		value, where := "0", isChosen
		if t.Column != "" {
			column, _ := s.column(t.Column)
			where += " AND " + column + " IS NOT NULL"
		}
		switch t.Aspect {
		case Retired:
			continue
		case Value:
			value = s.digestOf(t.Column)
		case Identity:
			value, _ = s.identity()
		case Presence:
		}
		tracks = append(tracks, fmt.Sprintf("SELECT cell, CAST(%d AS BIGINT) AS track, CAST(%s AS BIGINT) AS value, %s AS unit, count(*) AS n FROM r WHERE %s GROUP BY ALL",
			i, value, s.digestOf(t.Unit), where))
	}
	return s.with(true) + " " + strings.Join(tracks, " UNION ALL ")
}

// identity hashes a row without its tracked values, and reports whether that leaves more than the cell's key.
func (s Statements) identity() (hash string, distinguishes bool) {
	var values []string
	for i, c := range s.Columns {
		value, name := fmt.Sprintf("c%d", i), sqltree.Fold(c.Name)
		if slices.Contains(s.Tracks, Track{Aspect: Value, Column: name}) {
			value += " IS NULL"
		} else if !slices.Contains(s.series.by(), name) {
			distinguishes = true
		}
		values = append(values, value)
	}
	return rowHash(values), distinguishes
}

// Changes gives a chosen cell, a track and the fields of its [Change]. Rows have no key, so an
// edit shows as one that went and one that came, and counts once.
func (s Statements) Changes(stored bool) string {
	var byUnit []string
	for i, t := range s.Tracks {
		if t.Unit != "" {
			byUnit = append(byUnit, fmt.Sprint(i))
		}
	}
	size, moved := "sum(now)", "greatest(sum(greatest(delta, 0)), sum(greatest(-delta, 0)))"
	if byUnit != nil {
		choose := fmt.Sprintf("CASE WHEN track IN (%s) THEN count(DISTINCT unit) FILTER (%%s) ELSE %%s END", strings.Join(byUnit, ", "))
		size, moved = fmt.Sprintf(choose, "now > 0", size), fmt.Sprintf(choose, "delta <> 0", moved)
	}
	return fmt.Sprintf(`%s SELECT cell, track, %s, %s, CAST(bool_or(delta <> 0) AS INTEGER) FROM (
			SELECT cell, track, unit, CAST(sum(greatest(n, 0)) AS BIGINT) AS now, CAST(sum(n) AS BIGINT) AS delta
			FROM (FROM %s UNION ALL SELECT * REPLACE (-n AS n) FROM %s WHERE %s) GROUP BY cell, track, value, unit
		) GROUP BY cell, track`, s.with(stored), size, moved, TallyNow, Tally, isChosen)
}

// pairs defines a table of that name, which matches the rows of the renewed cells with those of their earlier releases.
func (s Statements) pairs() string {
	rows := func(aspect Aspect, item string) string {
		return fmt.Sprintf("SELECT cell, CAST(%d AS BIGINT) AS aspect, %s AS item, %s AS unit FROM r WHERE %s", aspect, item, s.digestOf(s.series.unit()), isChosen)
	}
	now := rows(Value, rowHash(s.names()))
	if item, distinguishes := s.identity(); distinguishes {
		now += " UNION ALL " + rows(Identity, item)
	}
	return fmt.Sprintf(`, pairs AS (
		SELECT cell, aspect, item, copy, coalesce(now.unit, old.unit) AS unit, cohort, absent, now.item IS NOT NULL AS present
		FROM (SELECT *, row_number() OVER (PARTITION BY cell, aspect, item) AS copy FROM (%s)) now
		FULL JOIN (FROM %s WHERE %s) old USING (cell, aspect, item, copy))`, now, Cohorts, isChosen)
}

const isChosen = "cell IN (SELECT cell FROM " + Chosen + " WHERE live = 1)"

// Novelties gives each chosen cell and the fields of each [Novelty]. Any combination of the
// earlier releases takes a cohort whole or not at all, so it misses at least the smaller part of one that is split.
// Those parts add up only within the last release, as rows of different moments may be edits of one.
func (s Statements) Novelties() string {
	count := "count(*)"
	if s.series.unit() != "" {
		count = "count(DISTINCT unit)"
	}
	return fmt.Sprintf(`%s%s, sizes AS (
			SELECT cell, aspect, coalesce(cohort, 0) AS part, %[3]s AS size, %[3]s FILTER (present) AS kept, %[3]s FILTER (NOT present) AS gone,
				part = 0 OR kept <= gone AS smaller
			FROM pairs GROUP BY cell, aspect, part
		) SELECT cell, aspect, greatest(%[3]s FILTER (part = 0), %[3]s FILTER (present = smaller AND absent = 0), max(least(kept, gone))),
			CAST(bool_or(present = smaller) AS INTEGER), min(size)
		FROM (SELECT *, coalesce(cohort, 0) AS part FROM pairs) JOIN sizes USING (cell, aspect, part) GROUP BY cell, aspect`,
		s.with(true), s.pairs(), count)
}

// Next gives the stored tables [Values], [Tally] and [Cohorts] of the next edition, in which
// the chosen cells are renewed or withdrawn. They are sorted, so that they compress.
func (s Statements) Next(stored bool) [3]string {
	var measures []string
	for _, m := range s.Measures {
		value, typ := s.column(m.Column)
		if m == Rows {
			value = "*"
		}
		typ, _ = m.Type(typ)
		if m == (Aggregate{}) {
			measures = append(measures, "NULL")
		} else {
			measures = append(measures, canonical(fmt.Sprintf("%s(%s)", m.Function, value), typ))
		}
	}
	with := s.with(stored)
	return [3]string{
		fmt.Sprintf(`%s FROM %s WHERE cell NOT IN (SELECT cell FROM %s) UNION ALL SELECT cell, key, measures
			FROM (SELECT cell, CAST([%s] AS VARCHAR[]) AS measures FROM r WHERE %s GROUP BY cell) JOIN keys USING (cell) ORDER BY cell`,
			with, Values, Chosen, strings.Join(measures, ", "), isChosen),
		fmt.Sprintf("%s FROM %s WHERE NOT %s UNION ALL FROM %s WHERE %[3]s ORDER BY cell, track, value", with, Tally, isChosen, TallyNow),
		fmt.Sprintf(`%s%s, moved AS (
				SELECT cell, aspect, item, copy, unit, dense_rank() OVER (PARTITION BY cell, aspect ORDER BY cohort, present) AS next,
					CASE WHEN present THEN 0 ELSE absent + 1 END AS gone FROM pairs
			) FROM %s WHERE NOT %s UNION ALL FROM moved WHERE gone <= %d ORDER BY cell, aspect, item`, with, s.pairs(), Cohorts, isChosen, absentReleases),
	}
}

// Released gives the chosen cells as a rule releases them, in the order of their keys. A
// stored value that the column's present type cannot hold takes its cell with it.
func (s Statements) Released(r Rule, stored bool) string {
	var list []string
	fits := []string{fmt.Sprintf("cell IN (SELECT cell FROM %s)", Chosen)}
	add := func(text, typ, name string) {
		value := fmt.Sprintf("TRY_CAST(%s AS %s)", text, typ)
		list = append(list, value+" AS "+sqltree.Ident(name))
		fits = append(fits, canonical(value, typ)+" IS NOT DISTINCT FROM "+text)
	}
	for i, name := range s.series.by() {
		_, typ := s.column(name)
		add(fmt.Sprintf("v.key[%d]", i+1), typ, name)
	}
	for _, m := range r.Measures() {
		_, typ := s.column(m.Column)
		typ, _ = m.Type(typ)
		add(fmt.Sprintf("v.measures[%d]", slices.Index(s.Measures, m)+1), typ, m.Name())
	}
	return fmt.Sprintf("%s SELECT %s FROM (FROM %s v WHERE %s) v ORDER BY ALL", s.with(stored), strings.Join(list, ", "), Values, strings.Join(fits, " AND "))
}
