package main

import (
	"image"
	"image/draw"
)

// shrink fits a picture within a square. Each new pixel is the mean of exactly
// the area that it covers, so fine patterns leave no moiré.
//
// Along a side of n old and m new pixels, an old pixel is m steps long and a new
// one n. So every overlap is a whole number, and an old pixel meets at most two new.
func shrink(picture image.Image, size int) *image.RGBA {
	from := picture.Bounds()
	oldW, oldH := from.Dx(), from.Dy()
	long := max(oldW, oldH, size)
	w, h := max(1, (oldW*size+long/2)/long), max(1, (oldH*size+long/2)/long)
	small := image.NewRGBA(image.Rect(0, 0, w, h))

	line := image.NewRGBA(image.Rect(0, 0, oldW, 1))
	narrow, sums := make([]int64, 3*w), make([]int64, 3*w)
	area := int64(oldW) * int64(oldH)
	y, room := 0, oldH
	for oldY := from.Min.Y; oldY < from.Max.Y; oldY++ {
		draw.Draw(line, line.Rect, picture, image.Pt(from.Min.X, oldY), draw.Src)
		shrinkLine(narrow, line.Pix)
		part := min(h, room)
		for i, v := range narrow {
			sums[i] += v * int64(part)
		}
		room -= part
		if room > 0 {
			continue
		}
		for i, v := range narrow {
			small.Pix[y*small.Stride+i/3*4+i%3] = uint8((sums[i] + area/2) / area)
			sums[i] = v * int64(h-part)
		}
		y, room = y+1, oldH-(h-part)
	}
	for i := 3; i < len(small.Pix); i += 4 {
		small.Pix[i] = 0xff
	}
	return small
}

// shrinkLine sums a line of RGBA pixels into one of RGB, over white.
func shrinkLine(sums []int64, line []uint8) {
	oldW, w := int64(len(line)/4), int64(len(sums)/3)
	var sumR, sumG, sumB int64
	for room := oldW; len(line) >= 4; line = line[4:] {
		white := 0xff - int64(line[3])
		r, g, b := int64(line[0])+white, int64(line[1])+white, int64(line[2])+white
		if room > w {
			sumR, sumG, sumB, room = sumR+r*w, sumG+g*w, sumB+b*w, room-w
			continue
		}
		sums[0], sums[1], sums[2] = sumR+r*room, sumG+g*room, sumB+b*room
		over := w - room
		sums, sumR, sumG, sumB, room = sums[3:], r*over, g*over, b*over, oldW-over
	}
}
