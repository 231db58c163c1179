package sqltype

import "testing"

func TestNarrows(t *testing.T) {
	for _, wider := range [][2]string{
		{"DOUBLE", "INTEGER"}, {"BIGINT", "SMALLINT"}, {"DOUBLE", "FLOAT"}, {"DECIMAL(9,3)", "DECIMAL(5,1)"}, {"DECIMAL(9,1)", "DECIMAL(5,1)"},
		{"DECIMAL(9,3)", "BIGINT"}, {"VARCHAR", "DOUBLE"}, {"TIMESTAMP", "DATE"}, {"VARCHAR", "UUID"},
	} {
		from, to := Of(wider[0]), Of(wider[1])
		if !Narrows(from, to) || Narrows(to, from) || Narrows(from, from) {
			t.Errorf("%s is not just wider than %s", from, to)
		}
	}
}
