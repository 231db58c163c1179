package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/internal/job/runner/runnertest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scene(w, h int) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, w, h))
	for i := range w * h {
		x, y := i%w, i/w
		picture.SetNRGBA(x, y, color.NRGBA{uint8(x * 255 / w), uint8(x ^ y), uint8(x * y >> 8), uint8(255 - y*99/h)})
	}
	return picture
}

func module(t testing.TB) *runner.Module {
	wasm, err := os.ReadFile(runnertest.Build(t, runnertest.Thumbnail))
	check(t, err)
	modules, err := runner.OpenModules(t.TempDir())
	check(t, err)
	t.Cleanup(modules.Close)
	hash := fmt.Sprintf("%x", sha256.Sum256(wasm))
	check(t, modules.Add(hash, bytes.NewReader(wasm)))
	mod, err := modules.Load(t.Context(), hash, 128<<20)
	check(t, err)
	return mod
}

func TestSameBytesUnderWASI(t *testing.T) {
	testenv.Long(t)
	mod, picture := module(t), scene(301, 200)
	var files [3]bytes.Buffer
	check(t, errors.Join(jpeg.Encode(&files[0], picture, nil), png.Encode(&files[1], picture), gif.Encode(&files[2], picture, nil)))
	for i, file := range files {
		var native, guest bytes.Buffer
		check(t, thumbnail(&native, bytes.NewReader(file.Bytes()), 64, 85))
		check(t, mod.Run(t.Context(), runner.Call{Args: []string{"-size", "64"}, Stdin: &file, Stdout: &guest}))
		if !bytes.Equal(native.Bytes(), guest.Bytes()) {
			t.Errorf("picture %d differs", i)
		}
		if c, err := jpeg.DecodeConfig(&guest); err != nil || c.Width != 64 || c.Height != 43 {
			t.Errorf("got %+v, %v", c, err)
		}
	}
	err := mod.Run(t.Context(), runner.Call{Stdin: strings.NewReader("text")})
	if f, ok := errors.AsType[*runner.Failure](err); !ok || f.Status != 1 || !strings.Contains(f.Stderr, "not a JPEG") {
		t.Errorf("got %#v", err)
	}
}

func gray(w int, pixels ...uint8) image.Image {
	return &image.Gray{Pix: pixels, Stride: w, Rect: image.Rect(0, 0, w, len(pixels)/w)}
}

func reds(picture *image.RGBA) (values []uint8) {
	for pixel := range slices.Chunk(picture.Pix, 4) {
		values = append(values, pixel[0])
	}
	return values
}

func TestShrinkTakesMeans(t *testing.T) {
	for _, c := range []struct {
		picture image.Image
		want    []uint8
	}{
		{gray(3, 0, 90, 180), []uint8{30, 150}},
		{gray(1, 0, 90, 180), []uint8{30, 150}},
		{gray(1, 7), []uint8{7}},
		{image.NewRGBA(image.Rect(5, 5, 12, 12)), []uint8{255, 255, 255, 255}},
	} {
		if got := reds(shrink(c.picture, 2)); !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestOrientation(t *testing.T) {
	for i, want := range []string{"123456", "321654", "654321", "456123", "142536", "415263", "635241", "362514"} {
		head := fmt.Appendf(nil, "\xff\xd8\xff\xe1..Exif\x00\x00II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00%c\x00\x00\x00", i+1)
		if got := reds(upright(shrink(gray(3, []byte("123456")...), 3), orientation(head))); string(got) != want {
			t.Errorf("orientation %d gave %s, want %s", i+1, got, want)
		}
	}
}

func BenchmarkThumbnail(b *testing.B) {
	var file bytes.Buffer
	check(b, jpeg.Encode(&file, scene(1920, 1080), nil))
	mod := module(b)
	b.Run("native", func(b *testing.B) {
		for b.Loop() {
			check(b, thumbnail(io.Discard, bytes.NewReader(file.Bytes()), 256, 85))
		}
	})
	b.Run("wasi", func(b *testing.B) {
		for b.Loop() {
			check(b, mod.Run(b.Context(), runner.Call{Stdin: bytes.NewReader(file.Bytes())}))
		}
	})
}
