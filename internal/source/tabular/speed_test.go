package tabular

import (
	"io"
	"strings"
	"testing"
)

// BenchmarkCSV takes a file through both passes.
func BenchmarkCSV(b *testing.B) {
	for name, line := range map[string]string{
		"plain":  "2026-01-02T03:04:05,north,12.5,1013,a reading of the usual length\n",
		"quoted": "\"2026-01-02T03:04:05\",\"north\",12.5,1013,\"a reading of \"\"usual\"\" length\"\n",
	} {
		text := "at,site,value,pressure,remark\n" + strings.Repeat(line, 50_000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				table := New(Settings{}, nil)
				part, err := table.SurveyCSV("f", strings.NewReader(text), func() bool { return true })
				if err != nil {
					b.Fatal(err)
				}
				if _, err := table.Infer(); err != nil {
					b.Fatal(err)
				}
				if err := table.Write(part, strings.NewReader(text), io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
