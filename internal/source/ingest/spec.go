package ingest

import (
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
)

func columnsOf(spec streamspec.Stream) (columns []catalog.Column) {
	for _, c := range spec.Schema {
		columns = append(columns, catalog.Column{Name: c.Name, Type: c.Type.String()})
	}
	return columns
}

func schemaOf(spec streamspec.Stream) streamlog.Schema {
	return streamlog.Schema{Columns: columnsOf(spec), Time: spec.Time}
}

func retentionOf(spec streamspec.Stream) streamlog.Retention {
	return streamlog.Retention{Age: spec.Retain, Size: spec.RetainSize}
}

// watermarkOf returns the stream's kind of watermark, which goes on from the marks.
func watermarkOf(spec streamspec.Stream, from event.Marks) event.Watermark {
	if spec.Time == "" {
		return event.NewArrivalMark(from)
	}
	return event.NewWatermark(spec.Lateness, from)
}

// logBounds is what the queue and the offer need of a [streamlog.Log].
type logBounds interface {
	Bounds() (before, after streamlog.Head)
	Silence() time.Duration
}
