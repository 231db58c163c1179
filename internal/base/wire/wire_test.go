package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/iotest"
	"time"
)

type Embedded struct{ Wide []wide }

type wide struct{ Cells [128]int64 }

type message struct {
	Embedded
	Name   string `msgpack:"n"`
	Number int64
	Ratio  float64
	Blob   []byte
	When   time.Time
	Counts map[string]int
	Ints   []int64
	Next   *message
	Loose  any
}

func sample() message {
	return message{
		Name: "a", Number: -1 << 40, Ratio: 0.5, Blob: bytes.Repeat([]byte{7}, 200_000),
		When: time.Unix(1700000000, 5), Counts: map[string]int{"x": 300},
		Ints: make([]int64, 1_000_000), Next: &message{Name: "b", When: time.Unix(1, 0)}, Loose: "text",
	}
}

func TestReadTakesOneFrameAndNoMore(t *testing.T) {
	var buf bytes.Buffer
	want := sample()
	if err := Write(&buf, want); err != nil {
		t.Fatal(err)
	}
	buf.WriteString("bulk")
	var got message
	if err := Read(iotest.HalfReader(&buf), &got); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("the message changed on its way")
	}
	if buf.String() != "bulk" {
		t.Errorf("%q is left", buf.String())
	}
}

func TestEOFOnlyBetweenFrames(t *testing.T) {
	var buf bytes.Buffer
	if err := Write(&buf, message{Name: "a"}); err != nil {
		t.Fatal(err)
	}
	for n := range buf.Len() {
		err := Read(bytes.NewReader(buf.Bytes()[:n]), new(message))
		if err == nil || errors.Is(err, io.EOF) != (n == 0) {
			t.Errorf("cut at %d: %v", n, err)
		}
	}
	if err := Read(bytes.NewReader(make([]byte, headerSize)), new(message)); !errors.Is(err, ErrMalformed) {
		t.Errorf("an empty frame: %v", err)
	}
}

func TestFrameLimit(t *testing.T) {
	if err := Write(io.Discard, make([]byte, MaxFrame)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Write: %v", err)
	}
	header := binary.BigEndian.AppendUint32(nil, MaxFrame+1)
	if err := Read(bytes.NewReader(header), new([]byte)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Read: %v", err)
	}
	var buf bytes.Buffer
	if err := Write(&buf, make([]byte, MaxFrame-5)); err != nil {
		t.Fatal(err)
	}
	if err := ReadMax(bytes.NewReader(buf.Bytes()), new([]byte), 100); !errors.Is(err, ErrTooLarge) {
		t.Errorf("ReadMax: %v", err)
	}
	if err := Read(&buf, new([]byte)); err != nil {
		t.Errorf("a frame at the limit: %v", err)
	}
}

func field(name string, value ...byte) []byte {
	return slices.Concat([]byte{0x81, 0xa0 | byte(len(name))}, []byte(name), value)
}

func nested(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth), 0xc0) }

func repeated(n int, element byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0xdd}, uint32(n)), bytes.Repeat([]byte{element}, n)...)
}

var badMessages = []struct {
	name string
	data []byte
	want error
}{
	{"huge array", field("Ints", 0xdd, 0xff, 0xff, 0xff, 0xff), ErrMalformed},
	{"huge map", field("Counts", 0xdf, 0x7f, 0xff, 0xff, 0xff), ErrMalformed},
	{"huge string", field("n", 0xdb, 0xff, 0xff, 0xff, 0xff), ErrMalformed},
	{"huge map inside an extension", field("Counts", 0xc7, 5, 1, 0xdf, 0x7f, 0xff, 0xff, 0xff), ErrMalformed},
	{"deep in a skipped field", field("Unknown", nested(MaxDepth)...), ErrTooDeep},
	{"nils that become structs", field("Wide", repeated(100_000, 0xc0)...), ErrTooLarge},
	{"empty maps that become maps", field("Loose", repeated(200_000, 0x80)...), ErrTooLarge},
	{"struct by position", []byte{0x91, 0xc0}, ErrMalformed},
	{"trailing bytes", []byte{0x80, 0x80}, ErrMalformed},
	{"reserved code", []byte{0xc1}, ErrMalformed},
	{"wrong type", field("Number", 0xa1, 'x'), ErrMalformed},
}

func TestBadMessages(t *testing.T) {
	for _, c := range badMessages {
		if err := Unmarshal(c.data, new(message)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
	if err := Unmarshal(field("Unknown", nested(MaxDepth-1)...), new(message)); err != nil {
		t.Errorf("depth at the limit: %v", err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	good, err := Marshal(message{Name: "a", Counts: map[string]int{"x": 1}, Next: &message{Ints: []int64{1}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good)
	for _, c := range badMessages {
		f.Add(c.data[:min(len(c.data), 100)])
	}
	// runtime.ReadMemStats would stop the world twice for each input.
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := allocated()
		err := Unmarshal(data, new(message))
		if used := allocated() - before; used > 3*MaxMemory {
			t.Errorf("%d bytes allocated %d", len(data), used)
		}
		if err != nil && !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrTooDeep) && !errors.Is(err, ErrTooLarge) {
			t.Errorf("an error of no stated kind: %v", err)
		}
	})
}
