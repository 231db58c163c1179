package site

import (
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/query/protocol"
)

func TestAnOrderThatCouldNeverFinishIsMalformed(t *testing.T) {
	reads := func(id, input int, from string) protocol.Fragment {
		return protocol.Fragment{ID: id, SQL: "FROM p", Pieces: []protocol.Input{{Name: "p", Fragment: input, From: from}}}
	}
	scan := protocol.Fragment{SQL: "SELECT 1"}
	for name, c := range map[string]struct {
		fragments []protocol.Fragment
		ok        bool
	}{
		"an earlier input":     {[]protocol.Fragment{scan, reads(1, 0, "here")}, true},
		"another site's input": {[]protocol.Fragment{reads(1, 0, "there")}, true},
		"a later input":        {[]protocol.Fragment{reads(1, 0, "here"), scan}, false},
		"its own output":       {[]protocol.Fragment{reads(1, 1, "there")}, false},
		"an ID twice":          {[]protocol.Fragment{scan, scan}, false},
		"nothing to forward":   {[]protocol.Fragment{{}}, false},
	} {
		packed, err := wire.Pack(c.fragments)
		if err != nil {
			t.Fatal(err)
		}
		if _, _, ok := unpack(packed, "here"); ok != c.ok {
			t.Errorf("%s: well formed is %v", name, ok)
		}
	}
}
