package tables

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/source/finished"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
)

// textFile is a CSV or JSON file, as far as it went when it was listed.
type textFile struct {
	file
	spec      *tablespec.Table
	kind      format
	histories histories
	// held, if set, keeps its bytes at hand though another file takes its name.
	held *os.File
	// sum is the checksum of what the first pass read, which the second must match.
	sum uint32
}

func (f *textFile) survey(ctx context.Context, table *tabular.Table) (part *tabular.Part, err error) {
	err = f.read(ctx, func(raw *checksumReader) error {
		part, err = f.surveyFrom(raw, table)
		return err
	})
	return part, err
}

func (f *textFile) surveyFrom(raw *checksumReader, table *tabular.Table) (*tabular.Part, error) {
	now, last := f.histories.next(f.file)
	raw.prefix = last.size
	end := &fileEnd{now: &now, last: last, raw: raw, growing: f.spec.Growing}

	var part *tabular.Part
	var sniffer charset.UTF8Sniffer
	surveyErr := withText(f.path, raw, f.spec.Encoding, &sniffer, end.mayStopShort, func(text io.Reader) (err error) {
		if f.kind == jsonl {
			part, err = table.SurveyJSON(f.path, text)
		} else {
			part, err = table.SurveyCSV(f.path, text, end.isFinished)
		}
		return err
	})
	if line, ok := sniffer.Found(); ok {
		table.Note(garbledText, fmt.Sprintf("%s, line %d: it looks like UTF-8, which encoding = %q garbles; save it with a byte-order mark, or read it in a table with no encoding",
			f.path, line, f.spec.Encoding))
	}

	// A file that is half saved explains any error, so that is ruled out first.
	if _, err := io.Copy(io.Discard, raw); err != nil {
		return nil, err
	}
	if !end.keepsOldBytes() {
		now.markRewritten(last.size)
	}
	// One that is no longer in place was whole, and only had the inode of an earlier one.
	if now.rewrite != nil && !isLog(*f.spec) && (!now.isSaved() || now.hasChanged()) && now.isInPlace() {
		f.histories[f.path] = now
		return nil, errChanged
	}
	if surveyErr != nil {
		return nil, surveyErr
	}

	end.countAppend()
	f.sum, now.sum = raw.sum, raw.sum
	now.whole, now.rewrite = now.whole || !end.stoppedShort, nil
	writer := finished.Watch(f.path)
	now.recordWriter(writer)
	now.copying = now.mayBeCopying(writer) && f.spec.Growing == nil && !now.withheld
	if now.copying {
		table.Note(openFile, f.path+" is still open for writing, and is read as far as it goes; set growing = true if it is a log")
	}
	f.histories[f.path] = now
	return part, nil
}

func (f *textFile) write(ctx context.Context, table *tabular.Table, part *tabular.Part, to io.Writer) error {
	return f.read(ctx, func(raw *checksumReader) error {
		err := withText(f.path, raw, f.spec.Encoding, io.Discard, func() bool { return true }, func(text io.Reader) error { return table.Write(part, text, to) })
		// Other bytes than the survey's explain any error, and spoil any rows.
		_, restErr := io.Copy(io.Discard, raw)
		if errors.Is(restErr, errChanged) || restErr == nil && raw.sum != f.sum {
			return errChanged
		}
		return err
	})
}

func (f *textFile) read(ctx context.Context, use func(*checksumReader) error) error {
	from := f.held
	if from == nil {
		opened, err := f.open()
		if err != nil {
			return err
		}
		defer opened.Close()
		from = opened
	}
	return use(&checksumReader{ctx: ctx, from: from, size: f.size})
}

func (f *textFile) close() {
	if f.held != nil {
		f.held.Close()
	}
}

// fileEnd decides what to make of a file that ends within a row, or within its
// compression, and records that in its history. It may be asked once all the bytes are read.
type fileEnd struct {
	now     *history
	last    history
	raw     *checksumReader
	growing *bool

	counted, decided bool
	// stoppedShort says that a compressed file was read only as far as it goes.
	stoppedShort bool
}

// keepsOldBytes reports whether the file starts with all that it had at the last load.
func (e *fileEnd) keepsOldBytes() bool {
	return e.last.size <= e.now.size && e.raw.prefixSum == e.last.sum
}

// countAppend counts it, once, if the file has grown as a log does.
func (e *fileEnd) countAppend() {
	if e.counted {
		return
	}
	e.counted = true
	if e.last.size == 0 || e.last.size == e.now.size || !e.keepsOldBytes() {
		return
	}
	e.now.appends = e.last.appends
	// A program that starts each row with the line's end had finished the one before.
	startsWithNewline := e.last.unended && (hasAt(e.raw.from, e.last.size, "\n") || hasAt(e.raw.from, e.last.size, "\r"))
	if !startsWithNewline {
		e.now.appends++
	}
}

// isFinished reports whether a last row with no line ending counts. It decides once.
func (e *fileEnd) isFinished() bool {
	if !e.decided {
		e.decided = true
		e.countAppend()
		e.now.unended = true
		e.now.withheld = !e.now.awaitFinished(e.growing)
	}
	return !e.now.withheld
}

// mayStopShort reports whether a compressed file that is cut short is a log, and not half a
// copy. A log was whole before it grew, or stops where its writer flushed.
func (e *fileEnd) mayStopShort() bool {
	const syncFlush = "\x00\x00\xff\xff"
	e.countAppend()
	likeLog := e.growing != nil || e.now.whole && e.now.appends > 0 || hasAt(e.raw.from, e.now.size-int64(len(syncFlush)), syncFlush)
	e.stoppedShort = likeLog && !e.isFinished()
	return e.stoppedShort
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumReader reads the first size bytes of a file, and sums them. If there are fewer, it fails with errChanged.
type checksumReader struct {
	ctx          context.Context
	from         io.ReaderAt
	offset, size int64
	sum          uint32
	// prefixSum is the checksum of the first prefix bytes, once those are read.
	prefix    int64
	prefixSum uint32
}

func (r *checksumReader) Read(p []byte) (int, error) {
	end := r.size
	if r.offset < r.prefix {
		end = min(r.prefix, end)
	}
	if r.offset == end {
		return 0, io.EOF
	}
	n, err := r.from.ReadAt(p[:min(int64(len(p)), end-r.offset)], r.offset)
	r.offset += int64(n)
	r.sum = crc32.Update(r.sum, castagnoli, p[:n])
	if r.offset == r.prefix {
		r.prefixSum = r.sum
	}
	if errors.Is(err, io.EOF) {
		return n, errChanged
	}
	return n, errors.Join(err, r.ctx.Err())
}

// hasAt reports whether a file has the text at an offset.
func hasAt(from io.ReaderAt, offset int64, text string) bool {
	found := make([]byte, len(text))
	n, _ := from.ReadAt(found, offset)
	return string(found[:n]) == text
}
