package pgcatalog

import (
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgvalue"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Facts is all that a query of the catalog can learn. It has the tables as one token may see them.
type Facts struct {
	Tables   []api.Table
	Settings map[string]string
}

// The rows of the tables in catalog.sql's schema given.
type (
	typeRow struct {
		OID      uint32 `json:"oid"`
		Name     string `json:"name"`
		SQL      string `json:"sql"`
		Size     int16  `json:"size"`
		Category string `json:"category"`
		Item     uint32 `json:"item"`
		List     uint32 `json:"list"`
	}
	tableRow struct {
		OID       uint32 `json:"oid"`
		Name      string `json:"name"`
		Quoted    string `json:"quoted"`
		Namespace uint32 `json:"namespace"`
		Remark    string `json:"remark"`
	}
	columnRow struct {
		Owner    uint32 `json:"owner"`
		Number   int    `json:"number"`
		Name     string `json:"name"`
		Type     uint32 `json:"type"`
		Modifier int32  `json:"modifier"`
		Remark   string `json:"remark"`
	}
	settingRow struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
)

// The OIDs of two schemas, and the first that PostgreSQL gives to a user's table.
const catalogOID, publicOID, firstOID = 11, 2200, 16384

func typeRows() (rows []typeRow) {
	for _, s := range pgvalue.Scalars {
		rows = append(rows, typeRow{s.OID, s.Name, s.SQL, s.Size, s.Category, 0, s.ArrayOID}, typeRow{s.ArrayOID, "_" + s.Name, s.SQL + "[]", -1, "A", s.OID, 0})
	}
	return rows
}

func (f Facts) settingRows() (rows []settingRow) {
	for _, name := range slices.Sorted(maps.Keys(f.Settings)) {
		rows = append(rows, settingRow{name, f.Settings[name]})
	}
	return rows
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func (f Facts) tableRows() (tables []tableRow, columns []columnRow) {
	for i, name := range relations[pgSchema] {
		tables = append(tables, tableRow{OID: uint32(12000 + i), Name: name, Quoted: name, Namespace: catalogOID})
	}
	taken := map[uint32]bool{}
	for _, t := range f.Tables {
		// It goes by the name, since a client looks a table up in one query and uses its OID in the next.
		oid := firstOID + crc32.ChecksumIEEE([]byte(t.Name))%(1<<30)
		for taken[oid] {
			oid++
		}
		taken[oid] = true
		row := tableRow{oid, t.Name, t.Name, publicOID, tableRemark(t)}
		if !plainName.MatchString(t.Name) {
			row.Quoted = sqltree.Ident(t.Name)
		}
		tables = append(tables, row)
		labels := labelsOf(t)
		for i, c := range t.Columns {
			typ := pgvalue.Of(c.Type)
			columns = append(columns, columnRow{oid, i + 1, c.Name, typ.OID, typ.Modifier, strings.Join(append([]string{c.Type}, labels[sqltree.Fold(c.Name)]...), "; ")})
		}
	}
	return tables, columns
}

func tableRemark(t api.Table) string {
	kind, nodes := "table", []string{}
	for _, s := range t.Shards {
		nodes = append(nodes, s.Node)
		if s.Stream {
			kind = "stream"
		}
	}
	return fmt.Sprintf("%s on %s", kind, strings.Join(nodes, ", "))
}

// labelsOf returns those that the shards give each column, by its folded name.
func labelsOf(t api.Table) map[string][]string {
	labels := map[string][]string{}
	for _, s := range t.Shards {
		for _, c := range s.Columns {
			if name := sqltree.Fold(c.Name); !slices.Contains(labels[name], c.Label.String()) {
				labels[name] = append(labels[name], c.Label.String())
			}
		}
	}
	return labels
}
