package tables

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tabular"
)

// maxFileWindow bounds the memory that a zstd file can ask for. Level 19 takes 8 MiB.
const maxFileWindow = 64 << 20

// tarMagicAt is where a tar archive says what it is, after the name of its first file.
const tarMagicAt = 257

const repack = "unpack it, or pack each file by itself with gzip or zstd"

// binaryFormats are those that are most often mistaken for text, by how they start.
var binaryFormats = []struct{ magic, is, remedy string }{
	{sqlitefile.Magic, "an SQLite database; set table", "set table to the name of one of its tables"},
	{"PK\x03\x04", "a workbook or a zip file", "save it as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "a workbook", "save it as CSV"},
	{"\x1f\x8b\x08", "gzipped", "give it a name that ends in .gz"},
	{"\xfd7zXZ\x00", "packed with xz", repack},
	{"BZh91AY&SY", "packed with bzip2", repack},
	{"7z\xbc\xaf", "a 7-Zip archive", repack},
	{"%PDF-", "a PDF", "export the table as CSV, or make path leave it out"},
	{"PAR1\x15", "Parquet", "give it a name that ends in .parquet"},
}

// packing returns the ending that tells a file's compression, or "".
func packing(path string) string {
	if ending := strings.ToLower(filepath.Ext(path)); ending == ".gz" || ending == ".zst" {
		return ending
	}
	return ""
}

// withText calls use with a file's text as UTF-8. If the file is packed and stops
// short, mayStop says whether that is its end for now. If the text is converted from
// the named encoding, original gets a copy of it from before the conversion.
func withText(path string, raw io.Reader, encoding string, original io.Writer, mayStop func() bool, use func(io.Reader) error) error {
	unpacked := &unpacker{Reader: raw, path: path, mayStop: mayStop}
	switch packing(path) {
	case ".gz":
		r, err := gzip.NewReader(raw)
		if err != nil {
			if err := unpacked.explain(err); !errors.Is(err, io.EOF) {
				return err
			}
			return use(strings.NewReader(""))
		}
		unpacked.Reader = r
	case ".zst":
		r, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxFileWindow))
		if err != nil {
			return err
		}
		defer r.Close()
		unpacked.Reader = r
	}
	text := bufio.NewReader(unpacked)
	start, err := text.Peek(tarMagicAt + len("ustar  \x00"))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, f := range binaryFormats {
		if bytes.HasPrefix(start, []byte(f.magic)) {
			return &tabular.Problem{Public: "one of its files is " + f.is, Detail: path + ": " + f.remedy}
		}
	}
	if magic := string(start[min(len(start), tarMagicAt):]); magic == "ustar\x0000" || magic == "ustar  \x00" {
		return &tabular.Problem{Public: "one of its files is a tar archive", Detail: path + ": " + repack}
	}
	e, _ := charset.Lookup(encoding) // UTF-8 if it is unset
	if e.IsUTF8() || charset.BOMSize(start) > 0 {
		return use(e.NewReader(text))
	}
	return use(e.NewReader(io.TeeReader(text, original)))
}

// unpacker words the errors of a packed file.
type unpacker struct {
	io.Reader
	path    string
	mayStop func() bool
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	return n, u.explain(err)
}

func (u *unpacker) explain(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF), packing(u.path) == "":
		return err
	case !errors.Is(err, io.ErrUnexpectedEOF):
		return &tabular.Problem{Public: "one of its files cannot be unpacked", Detail: fmt.Sprintf("%s: %v; copy it again, or take the ending off its name if it is not packed", u.path, err)}
	case u.mayStop():
		return io.EOF
	}
	return &tabular.Problem{Public: "one of its packed files is cut short, or is still being written",
		Detail: u.path + ": wait for it or copy it again, or set growing = true to read the whole rows that it has"}
}
