// Thumbnail reads a JPEG, PNG or GIF picture on standard input, and writes a
// small JPEG of it on standard output. To offload it:
//
//	GOOS=wasip1 GOARCH=wasm go build -o thumbnail.wasm ./examples/thumbnail
//	edged task run --wasm thumbnail.wasm --input photos --output thumbnails
//
// Its arithmetic is all in integers, so it writes the same bytes on any
// processor, natively or under WASI.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"image"
	_ "image/gif"
	"image/jpeg"
	_ "image/png"
	"io"
	"os"
)

const (
	maxSize   = 4096
	maxPixels = 200_000_000
	// maxHead bounds what comes before a picture's pixels.
	maxHead = 16 << 20
)

func main() {
	size := flag.Int("size", 256, "the longer side, in `pixels`; a smaller picture keeps its size")
	quality := flag.Int("quality", 85, "the JPEG quality, from 1 to 100")
	flag.Parse()
	if *size < 1 || *size > maxSize || *quality < 1 || *quality > 100 || flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "usage: thumbnail [-size 1..%d] [-quality 1..100] < picture > thumbnail.jpg\n", maxSize)
		os.Exit(2)
	}
	if err := thumbnail(os.Stdout, os.Stdin, *size, *quality); err != nil {
		fmt.Fprintln(os.Stderr, "thumbnail:", err)
		os.Exit(1)
	}
}

func thumbnail(out io.Writer, in io.Reader, size, quality int) error {
	in = bufio.NewReaderSize(in, 64<<10)
	var head bytes.Buffer
	config, _, err := image.DecodeConfig(io.TeeReader(io.LimitReader(in, maxHead), &head))
	if err != nil {
		return fmt.Errorf("the input is not a JPEG, PNG or GIF picture: %w", err)
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		return fmt.Errorf("the picture has %d by %d pixels, and the limit is %d in all", config.Width, config.Height, maxPixels)
	}
	turn := orientation(head.Bytes())
	picture, _, err := image.Decode(io.MultiReader(&head, in))
	if err != nil {
		return fmt.Errorf("the picture is damaged: %w", err)
	}
	if picture.Bounds().Empty() {
		return fmt.Errorf("the picture has no pixels")
	}
	return jpeg.Encode(out, upright(shrink(picture, size), turn), &jpeg.Options{Quality: quality})
}
