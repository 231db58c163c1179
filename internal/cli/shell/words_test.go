//go:build cgo

package shell

import (
	"database/sql"
	"fmt"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
)

func TestEveryKeywordIsSpelledSoThatDuckDBTakesItForAName(t *testing.T) {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	words, err := db.Query("SELECT keyword_name FROM duckdb_keywords()")
	if err != nil {
		t.Fatal(err)
	}
	defer words.Close()
	tried := 0
	for ; words.Next(); tried++ {
		var word, got string
		if err := words.Scan(&word); err != nil {
			t.Fatal(err)
		}
		query := fmt.Sprintf(`WITH %[1]q AS (SELECT 'it' AS %[1]q) SELECT %[2]s FROM %[2]s`, word, quoteIfNeeded(word))
		if err := db.QueryRow(query).Scan(&got); err != nil || got != "it" {
			t.Errorf("%s needs quotes", word)
		}
	}
	if tried < len(reserved) {
		t.Errorf("DuckDB has only %d keywords", tried)
	}
}
