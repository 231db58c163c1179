package ingest

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/edged/edged/internal/source/event"
)

func TestLinesHoweverSaved(t *testing.T) {
	const clean = "{\"v\": \"é\"}\n{\"v\": \"北\"}\n"
	inputs := map[string]string{
		"clean": clean, "no last break": strings.TrimSpace(clean), "bom": "\ufeff" + clean, "crlf": strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n \t\r\n" + strings.ReplaceAll(clean, "\n", " \n\n"), "two files": strings.ReplaceAll(clean, "{", "\ufeff{"),
		"an empty file between": strings.ReplaceAll(clean, "{", "\ufeff\ufeff{"),
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		inputs[fmt.Sprint("utf-16 ", order)], _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
	}
	for name, input := range inputs {
		t.Run(name, func(t *testing.T) {
			n := start(t, "[streams.s]\nschema = { v = 'TEXT' }")
			tally, err := n.Get("s").Publish(t.Context(), iotest.OneByteReader(strings.NewReader(input)), func(Tally) {})
			must(t, err)
			same(t, tally.Rejected, 0)
			same(t, n.values(), `"é" "北"`)
		})
	}
}

func TestBadLinesAreNamedAndTheRestStored(t *testing.T) {
	n := start(t, counter)
	padded := func(size int) string { return `{"n": 2` + strings.Repeat(" ", size-8) + "}" }
	tally, err := n.publish(`{"n": 1}`, "", "n,m", padded(event.MaxSize)+"\r", padded(event.MaxSize+1), padded(5*event.MaxSize), `{"n": 3}`, "7", "8", `{"n": "secret"}`)
	must(t, err)
	same(t, fmt.Sprint(tally), "{10 3 6 [{3 it is not valid JSON: n,m} {5 it is larger than 256 KiB} {6 it is larger than 256 KiB} "+
		"{8 it is not a JSON object: 7} {9 it is not a JSON object: 8}]}")
	same(t, n.values(), "1 2 3")
	holds(t, n.Problems(), "stream s has rejected 6 events, the latest ")
	holds(t, n.Problems(), `because field n is "secret", which is not a number`)
	n.Close()
	if strings.Count(n.logged.String(), "skipped a bad event") != 1 || strings.Contains(n.logged.String(), "n,m") {
		t.Errorf("want one warning that quotes no event:\n%s", &n.logged)
	}
}

func TestJSONInAnotherLayoutIsToldItsCure(t *testing.T) {
	n := start(t, counter)
	for input, cure := range map[string]string{`[{"n": 1}]`: "jq -c '.[]'", "[\n{\n}\n]": "jq -c '.[]'", "{\n\"n\": 1\n}": "jq -c .", "{}\r{}": "carriage return", "{\x00}\x00": "byte-order mark"} {
		tally, _ := n.publish(input)
		holds(t, tally.Flaws[0], cure)
	}
}

func TestALineThatWasCutOffIsNotStored(t *testing.T) {
	n, cut := start(t, counter), errors.New("the sender died")
	for input, want := range map[string]int64{"": 0, "{": 0, "{\"n\": 1}\n{\"n\": 2}": 1} {
		tally, err := n.Get("s").Publish(t.Context(), io.MultiReader(strings.NewReader(input), iotest.ErrReader(cut)), func(Tally) {})
		if !errors.Is(err, cut) || tally.Stored != want || tally.Rejected > 0 {
			t.Errorf("%q gives %+v, %v", input, tally, err)
		}
	}
	same(t, n.values(), "1")
}

func TestPublishersAtOnceEachKeepTheirOrder(t *testing.T) {
	const publishers, each = 4, 10_000
	// So small that batches fill, and the publishers wait for room.
	n := start(t, counter+"retain_size = '1MB'")
	var publishing sync.WaitGroup
	for i := range publishers {
		events, _ := numbered(i*each, (i+1)*each)
		publishing.Go(func() {
			if tally, err := n.publish(events...); tally.Stored != each {
				t.Errorf("got %+v, %v", tally, err)
			}
		})
	}
	publishing.Wait()
	var next [publishers]int
	for value := range strings.FieldsSeq(n.values()) {
		var number int
		if _, err := fmt.Sscan(value, &number); err != nil || number%each != next[number/each] {
			t.Fatalf("after %v comes %s", next, value)
		}
		next[number/each]++
	}
	same(t, next, [publishers]int{each, each, each, each})
}
