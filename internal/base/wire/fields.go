package wire

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"
)

var (
	timeType   = reflect.TypeFor[time.Time]()
	fieldCache sync.Map // reflect.Type to the result of fieldsOf
)

// fieldsOf maps the names under which msgpack knows a struct's fields, those of
// embedded structs included, to their types.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(t) {
		if f.IsExported() || f.Anonymous {
			tag, _, _ := strings.Cut(f.Tag.Get("msgpack"), ",")
			fields[cmp.Or(tag, f.Name)] = f.Type
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func kindOf(t reflect.Type) reflect.Kind {
	if t == nil {
		return reflect.Invalid
	}
	return t.Kind()
}
