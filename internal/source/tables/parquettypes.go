package tables

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// typeParquet gives the columns of Parquet files their declared types, and notes
// what is lost by that, or by uniting files whose types differ.
func (l *loader) typeParquet(ctx context.Context, v *version) error {
	if len(v.files) == 1 && len(l.spec.Types) == 0 {
		return nil
	}
	united, err := l.db.Describe(ctx, v.from)
	if err != nil {
		return err
	}
	if err := l.checkUnion(ctx, v, united); err != nil || len(l.spec.Types) == 0 {
		return err
	}
	var casts []string
	var checks []castCheck
	zoned := false
	for _, t := range l.spec.Types {
		casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltree.Ident(t.Column), t.Type))
		if i := catalog.Find(united, t.Column); i >= 0 {
			checks = append(checks, castChecks(declaredLosses, united[i].Name, sqltree.Ident(t.Column), united[i].Type, t.Type)...)
			zoned = zoned || united[i].Type != t.Type && sqltype.Of(t.Type).Has(zonedTimestamp, zonedTime)
		}
	}
	if err := v.check(ctx, checks, v.from, ""); err != nil {
		return err
	}
	v.from = fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", strings.Join(casts, ", "), v.from)
	// In place, a time with no offset would be read in the zone of whoever asks.
	if zoned {
		return v.store(ctx)
	}
	return nil
}

// checkUnion notes what each file's columns lose by taking the united types.
func (l *loader) checkUnion(ctx context.Context, v *version, united []catalog.Column) error {
	groups, err := l.bySchema(ctx, v.files)
	if err != nil || len(groups) == 1 {
		return err
	}
	for _, files := range groups {
		columns, err := l.db.Describe(ctx, readParquet(files[:1]))
		if err != nil {
			return err
		}
		var checks []castCheck
		for _, c := range columns {
			i := catalog.Find(united, c.Name)
			if i < 0 {
				continue
			}
			losses := []loss{unitedRounding, unitedKinds}
			declared := slices.ContainsFunc(l.spec.Types, func(t tablespec.ColumnType) bool { return sqltree.Same(t.Column, c.Name) })
			// A declared type says how text is meant. Zones are given to times before it has its say.
			if declared && !sqltype.Of(united[i].Type).Has(zonedTimestamp, zonedTime) {
				losses = losses[:1]
			}
			checks = append(checks, castChecks(losses, united[i].Name, sqltree.Ident(c.Name), c.Type, united[i].Type)...)
		}
		if err := v.check(ctx, checks, readParquet(files), files[0].path+" and the files like it: "); err != nil {
			return err
		}
	}
	return nil
}

// bySchema groups Parquet files by the names and types of their columns.
func (l *loader) bySchema(ctx context.Context, files []file) (groups [][]file, err error) {
	places := map[uint64]int{}
	err = l.db.Query(ctx, fmt.Sprintf(`SELECT file_name, hash(list((name, type, converted_type, logical_type, scale, precision, num_children) ORDER BY column_id))
		FROM parquet_schema(%s) GROUP BY file_name ORDER BY file_name`, parquetPaths(files)), func(rows *sql.Rows) error {
		var f file
		var schema uint64
		if err := rows.Scan(&f.path, &schema); err != nil {
			return err
		}
		if _, ok := places[schema]; !ok {
			places[schema], groups = len(groups), append(groups, nil)
		}
		groups[places[schema]] = append(groups[places[schema]], f)
		return nil
	})
	return groups, err
}

// check notes each of the checks that a row of from meets.
func (v *version) check(ctx context.Context, checks []castCheck, from, place string) error {
	if len(checks) == 0 {
		return nil
	}
	var counts []string
	for _, c := range checks {
		counts = append(counts, fmt.Sprintf("count(*) FILTER (%s)", c.condition))
	}
	met, err := v.db.Aggregate(ctx, counts, from)
	if err != nil {
		return err
	}
	for i, rows := range met {
		if rows > 0 {
			v.notes = append(v.notes, checks[i].note(place))
		}
	}
	return nil
}
