package pgvalue

import "testing"

func FuzzDecode(f *testing.F) {
	for i := range Scalars {
		f.Add(uint8(i), false, true, make([]byte, max(8, Scalars[i].Size)))
		f.Add(uint8(i), true, false, []byte(`[1:2]={"0044-03-15 01:02:03+05 BC",NULL}`))
		f.Add(uint8(i), true, true, []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x19\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01a"))
	}
	f.Fuzz(func(t *testing.T, scalar uint8, array, binary bool, raw []byte) {
		s := Scalars[int(scalar)%len(Scalars)]
		oid := map[bool]uint32{false: s.OID, true: s.ArrayOID}[array]
		if text, err := Decode(oid, raw, binary); err == nil && len(text) > 100*len(raw)+1000 {
			t.Errorf("%d bytes become %d", len(raw), len(text))
		}
	})
}

// Another node prints the values, and may not be sound.
func FuzzEncode(f *testing.F) {
	for i := range Scalars {
		for _, value := range []string{"-1.50", "0044-03-15 (BC) 01:02:03.5+05:53", "-1 year 2 days -00:00:01", `['a\\x00', NULL]`} {
			f.Add(uint8(i), value[0] == '[', true, value)
		}
	}
	f.Fuzz(func(t *testing.T, scalar uint8, array, binary bool, value string) {
		typ := Of(Scalars[int(scalar)%len(Scalars)].duck[0] + map[bool]string{true: "[]"}[array])
		row, err := NewEncoder([]Column{{typ, typ, binary}}, "Asia/Kolkata").Encode([]*string{&value})
		if err == nil && (row[0] == nil || binary && typ.Size > 0 && len(row[0]) != int(typ.Size)) {
			t.Errorf("%q as %d gives %q", value, typ.OID, row[0])
		}
	})
}
