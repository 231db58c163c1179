package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

// FuzzRead wants a stream, however it is cut up, to be read frame by frame and no further,
// and to end cleanly only between two.
func FuzzRead(f *testing.F) {
	var two bytes.Buffer
	if err := errors.Join(Write(&two, message{Name: "a"}), Write(&two, message{Ints: []int64{1}})); err != nil {
		f.Fatal(err)
	}
	for _, seed := range [][]byte{two.Bytes(), two.Bytes()[:2], two.Bytes()[:headerSize], {0xff, 0, 0, 0}, {0, 0, 0, 0}} {
		f.Add(seed, uint16(100))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint16) {
		for r := bytes.NewReader(data); ; data = data[len(data)-r.Len():] {
			var want error
			var header [headerSize]byte
			copy(header[:], data)
			size := binary.BigEndian.Uint32(header[:])
			switch {
			case len(data) == 0:
				want = io.EOF
			case len(data) >= headerSize && size > uint32(limit):
				want = ErrTooLarge
			case len(data) < headerSize || len(data) < headerSize+int(size):
				want = io.ErrUnexpectedEOF
			}
			err := ReadMax(iotest.OneByteReader(r), new(message), int(limit))
			if want != nil {
				if !errors.Is(err, want) {
					t.Fatalf("%x gives %v, want %v", data, err, want)
				}
				return
			}
			if alone := Unmarshal(data[headerSize:][:size], new(message)); (err == nil) != (alone == nil) || errors.Is(err, io.EOF) || r.Len() != len(data)-headerSize-int(size) {
				t.Fatalf("%x gives %v and leaves %d bytes, and its body alone gives %v", data, err, r.Len(), alone)
			}
		}
	})
}

// FuzzUnpack wants an error of a stated kind, or a message that packs as it unpacked.
func FuzzUnpack(f *testing.F) {
	good, err := Pack(message{Name: "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good)
	f.Add(packer().EncodeAll(make([]byte, 2*MaxFrame), nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, again message
		if err := Unpack(data, &got); err != nil {
			if !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrTooDeep) && !errors.Is(err, ErrTooLarge) {
				t.Errorf("an error of no stated kind: %v", err)
			}
		} else if packed, err := Pack(got); err == nil && (Unpack(packed, &again) != nil || again.Name != got.Name) {
			t.Errorf("%q comes back as %q", got.Name, again.Name)
		}
	})
}
