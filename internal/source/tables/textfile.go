package tables

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/source/tabular"
)

// errChanged says that a file was replaced or rewritten while it was read.
var errChanged = errors.New("its files keep being replaced while they are read")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// textFile is a CSV or JSON file, as far as it went when it was listed.
type textFile struct {
	*loader
	file
	// held keeps its bytes at hand if another file takes its name.
	held *os.File
	sum  uint32
}

// open returns the file that was listed, or errChanged.
func (f file) open() (*os.File, error) {
	opened, err := os.Open(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	if info, err := opened.Stat(); err != nil || fileOf(f.path, info).inode != f.inode || info.Size() < f.size {
		opened.Close()
		return nil, errChanged
	}
	return opened, nil
}

// summer reads a file, and sums its bytes.
type summer struct {
	ctx       context.Context
	from      io.ReaderAt
	at, size  int64
	sum       uint32
	mark      int64
	sumAtMark uint32
}

func (s *summer) Read(p []byte) (int, error) {
	end := s.size
	if s.at < s.mark {
		end = min(s.mark, end)
	}
	if s.at == end {
		return 0, io.EOF
	}
	n, err := s.from.ReadAt(p[:min(int64(len(p)), end-s.at)], s.at)
	if s.at, s.sum = s.at+int64(n), crc32.Update(s.sum, castagnoli, p[:n]); s.at == s.mark {
		s.sumAtMark = s.sum
	}
	if errors.Is(err, io.EOF) {
		return n, errChanged
	}
	return n, errors.Join(err, s.ctx.Err())
}

// has reports whether the file has the text at a place.
func (s *summer) has(at int64, text string) bool {
	found := make([]byte, len(text))
	n, _ := s.from.ReadAt(found, at)
	return string(found[:n]) == text
}

func (f *textFile) read(ctx context.Context, use func(*summer) error) (err error) {
	from := f.held
	if from == nil {
		if from, err = f.open(); err != nil {
			return err
		}
		defer from.Close()
	}
	return use(&summer{ctx: ctx, from: from, size: f.size})
}

func (f *textFile) survey(ctx context.Context, table *tabular.Table) (part *tabular.Part, err error) {
	now, last := f.trails.of(f.file)
	err = f.read(ctx, func(raw *summer) error {
		raw.mark = last.size
		grew := func() bool { return last.size > 0 && last.size < f.size && raw.sumAtMark == last.sum }
		// Each of these is called once all the bytes are read.
		count := sync.OnceFunc(func() {
			// A program that starts each row with the line's end has finished the one before.
			if grew() && last.unended && (raw.has(last.size, "\n") || raw.has(last.size, "\r")) {
				now.appends = last.appends
			} else if grew() {
				now.appends = last.appends + 1
			}
		})
		finished := sync.OnceValue(func() bool {
			count()
			now.unended, now.withheld = true, !now.isFinished(f.spec.Growing)
			return !now.withheld
		})
		// Half a copy is no log. A log was whole before it grew, or stops where its writer flushed.
		stopped := false
		mayStop := func() bool {
			const flushed = "\x00\x00\xff\xff"
			count()
			stopped = (f.spec.Growing != nil || now.whole && now.appends > 0 || raw.has(f.size-int64(len(flushed)), flushed)) && !finished()
			return stopped
		}
		var sniffer charset.UTF8Sniffer
		err := withText(f.path, raw, f.spec.Encoding, &sniffer, mayStop, func(text io.Reader) (err error) {
			if f.kind == jsonl {
				part, err = table.SurveyJSON(f.path, text)
			} else {
				part, err = table.SurveyCSV(f.path, text, finished)
			}
			return err
		})
		if line, ok := sniffer.Found(); ok {
			table.Note(garbledText, fmt.Sprintf("%s, line %d: it looks like UTF-8, which encoding = %q garbles; save it with a byte-order mark, or read it in a table with no encoding",
				f.path, line, f.spec.Encoding))
		}
		// A file that is half saved explains any error.
		if _, rest := io.Copy(io.Discard, raw); rest != nil {
			return rest
		}
		if kept := last.size <= f.size && raw.sumAtMark == last.sum; !kept {
			now.markRewritten(last)
		}
		// One that another has replaced meanwhile was whole, and only had the inode of an earlier one.
		if now.rewrite != nil && !f.isLog() && (!now.isSaved() || now.hasChanged()) && now.isInPlace() {
			f.trails[f.path] = now
			return errChanged
		}
		if err != nil {
			return err
		}
		count()
		f.sum, now.sum, now.whole, now.rewrite = raw.sum, raw.sum, now.whole || !stopped, nil
		now.copying = now.watchWriter() && f.spec.Growing == nil && !now.withheld
		if now.copying {
			table.Note(openFile, f.path+" is still open for writing, and is read as far as it goes; set growing = true if it is a log")
		}
		f.trails[f.path] = now
		return nil
	})
	return part, err
}

func (f *textFile) write(ctx context.Context, table *tabular.Table, part *tabular.Part, to io.Writer) error {
	return f.read(ctx, func(raw *summer) error {
		err := withText(f.path, raw, f.spec.Encoding, io.Discard, func() bool { return true }, func(text io.Reader) error { return table.Write(part, text, to) })
		// Other bytes than the survey's explain any error, and spoil any rows.
		if _, rest := io.Copy(io.Discard, raw); errors.Is(rest, errChanged) || rest == nil && raw.sum != f.sum {
			return errChanged
		}
		return err
	})
}

func (f *textFile) close() {
	if f.held != nil {
		f.held.Close()
	}
}
