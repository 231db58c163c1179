package tables

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/castloss"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// typeParquet gives the columns of Parquet files their declared types, and notes
// what is lost by that, or by uniting files whose types differ.
func (l *loader) typeParquet(ctx context.Context, v *version) error {
	if len(v.files) == 1 && len(l.spec.Types) == 0 {
		return nil
	}
	united, err := l.store.Describe(ctx, v.from)
	if err != nil {
		return err
	}
	if err := l.checkUnion(ctx, v, united); err != nil || len(l.spec.Types) == 0 {
		return err
	}
	var casts []string
	var checks []castloss.Check
	zoned := false
	for _, t := range l.spec.Types {
		casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltree.Ident(t.Column), t.Type))
		if i := catalog.Find(united, t.Column); i >= 0 {
			checks = append(checks, castloss.Checks(castloss.Declared, united[i].Name, sqltree.Ident(t.Column), united[i].Type, t.Type)...)
			zoned = zoned || united[i].Type != t.Type && castloss.HasZone(t.Type)
		}
	}
	if err := l.noteLosses(ctx, v, checks, v.from, ""); err != nil {
		return err
	}
	v.from = fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", strings.Join(casts, ", "), v.from)
	// In place, a time with no offset would be read in the zone of whoever asks.
	if zoned {
		return v.copyInto(ctx, l.store)
	}
	return nil
}

// checkUnion notes what each file's columns lose by taking the united types, and which of the united columns it lacks.
func (l *loader) checkUnion(ctx context.Context, v *version, united []catalog.Column) error {
	groups, err := l.bySchema(ctx, v.files)
	if err != nil || len(groups) == 1 {
		return err
	}
	for _, files := range groups {
		columns, err := l.store.Describe(ctx, readParquet(files[:1]))
		if err != nil {
			return err
		}
		if err := l.noteMissing(ctx, v, files, columns, united); err != nil {
			return err
		}
		var checks []castloss.Check
		for _, c := range columns {
			i := catalog.Find(united, c.Name)
			if i < 0 {
				continue
			}
			losses := []castloss.Loss{castloss.UnitedRounding}
			// A declared type settles a mix of text and other types. It cannot settle
			// a mix of times with and without zones, which are united before it is cast to.
			if !l.hasType(c.Name) || castloss.HasZone(united[i].Type) {
				losses = append(losses, castloss.UnitedKinds)
			}
			checks = append(checks, castloss.Checks(losses, united[i].Name, sqltree.Ident(c.Name), c.Type, united[i].Type)...)
		}
		if err := l.noteLosses(ctx, v, checks, readParquet(files), files[0].path+" and the files like it: "); err != nil {
			return err
		}
	}
	return nil
}

// noteMissing notes each united column with no declared type that some files of one schema lack, unless they have no rows.
func (l *loader) noteMissing(ctx context.Context, v *version, files []file, own, united []catalog.Column) error {
	missing := slices.DeleteFunc(slices.Clone(united), func(c catalog.Column) bool { return catalog.Find(own, c.Name) >= 0 || l.hasType(c.Name) })
	if len(missing) == 0 {
		return nil
	}
	var first sql.NullString
	err := l.store.QueryRow(ctx, fmt.Sprintf("SELECT min(file_name) FROM parquet_file_metadata(%s) WHERE num_rows > 0", parquetPaths(files)), &first)
	if err != nil || !first.Valid {
		return err
	}
	for _, c := range missing {
		note := tabular.MissingColumn(c.Name, first.String)
		if !slices.ContainsFunc(v.notes, func(n tabular.Note) bool { return n.Warning == note.Warning }) {
			v.notes = append(v.notes, note)
		}
	}
	return nil
}

// bySchema groups Parquet files by the names and types of their columns.
func (l *loader) bySchema(ctx context.Context, files []file) (groups [][]file, err error) {
	places := map[uint64]int{}
	err = l.store.Query(ctx, fmt.Sprintf(`SELECT file_name, hash(list((name, type, converted_type, logical_type, scale, precision, num_children) ORDER BY column_id))
		FROM parquet_schema(%s) GROUP BY file_name ORDER BY file_name`, parquetPaths(files)), func(rows *sql.Rows) error {
		var f file
		var schema uint64
		if err := rows.Scan(&f.path, &schema); err != nil {
			return err
		}
		if _, ok := places[schema]; !ok {
			places[schema] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[schema]] = append(groups[places[schema]], f)
		return nil
	})
	return groups, err
}

// noteLosses notes each of the checks that a row of from meets.
func (l *loader) noteLosses(ctx context.Context, v *version, checks []castloss.Check, from, place string) error {
	if len(checks) == 0 {
		return nil
	}
	var counts []string
	for _, c := range checks {
		counts = append(counts, fmt.Sprintf("count(*) FILTER (%s)", c.Condition))
	}
	met, err := l.store.Aggregate(ctx, counts, from)
	if err != nil {
		return err
	}
	for i, rows := range met {
		if rows > 0 {
			v.notes = append(v.notes, checks[i].Note(place))
		}
	}
	return nil
}
