package spool

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
)

func TestFilesMoveToDiskAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	pool := NewPool(dir)
	fill := func(size int) *File {
		f, err := pool.New()
		if err != nil {
			t.Fatal(err)
		}
		want := bytes.Repeat([]byte("0123456789abcdef"), size/16)
		if _, err := io.Copy(f, io.LimitReader(bytes.NewReader(want), int64(size))); err != nil {
			t.Fatal(err)
		}
		byPath, err := os.ReadFile(f.Path())
		byReader, _ := io.ReadAll(f.Reader())
		if err != nil || !bytes.Equal(byPath, want) || !bytes.Equal(byReader, want) {
			t.Fatalf("%d bytes read back as %d and %d: %v", size, len(byPath), len(byReader), err)
		}
		return f
	}
	files := []*File{fill(fileMemory + 16)}
	for range poolMemory/fileMemory + 1 {
		files = append(files, fill(fileMemory))
	}
	for i, f := range files {
		if want := i == 0 || i == len(files)-1; f.onDisk != want {
			t.Errorf("file %d is on disk: %v", i, f.onDisk)
		}
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 {
		t.Errorf("a crash would leave %v", names)
	}
	for _, f := range append(files, files...) {
		f.Close()
	}
	if held := pool.inMemory.Load(); held != 0 {
		t.Errorf("%d bytes are still counted", held)
	}
}

func TestAFileTakesNoBytePastItsLimit(t *testing.T) {
	f, err := NewPool(t.TempDir()).New()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	f.size, f.onDisk = MaxSize-1, true
	if _, err := f.Write([]byte{1}); err != nil {
		t.Errorf("the last byte gives %v", err)
	}
	if n, err := f.Write([]byte{1}); n != 0 || f.Size() != MaxSize || err == nil || !strings.Contains(err.Error(), "larger than 16 GiB") {
		t.Errorf("one more gives %d, %v", n, err)
	}
}
