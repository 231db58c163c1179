package sqltree

import (
	"reflect"
	"testing"
)

func FuzzListItems(f *testing.F) {
	f.Add(`[a b, 'NULL', NULL, '', 'x\'y', "a,b", 'q"\\z']`)
	f.Fuzz(func(t *testing.T, text string) {
		items, _ := ListItems(text)
		items = append(items, &text, nil)
		if again, ok := ListItems(ListText(items)); !ok || !reflect.DeepEqual(again, items) {
			t.Errorf("%q does not read back", ListText(items))
		}
	})
}
