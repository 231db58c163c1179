package main

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation returns the Exif orientation in a JPEG's head, or 1 for upright.
// Cameras store a picture as the sensor saw it, and note there how to turn it.
func orientation(head []byte) int {
	_, tiff, _ := bytes.Cut(head, []byte("Exif\x00\x00"))
	if !bytes.HasPrefix(head, []byte("\xff\xd8")) || len(tiff) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return 1
	}
	const entrySize, orientationTag = 12, 0x0112
	entries := tiff[start+2:]
	for n := order.Uint16(tiff[start:]); n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if order.Uint16(entries) == orientationTag {
			return int(order.Uint16(entries[8:]))
		}
	}
	return 1
}

// upright undoes an Exif orientation.
func upright(picture *image.RGBA, orientation int) *image.RGBA {
	if orientation < 2 || orientation > 8 {
		return picture
	}
	w, h := picture.Rect.Dx(), picture.Rect.Dy()
	sideways := orientation >= 5
	if sideways {
		w, h = h, w
	}
	turned := image.NewRGBA(image.Rect(0, 0, w, h))
	for y := range h {
		for x := range w {
			fromX, fromY := x, y
			if orientation%4 >= 2 { // 2, 3, 6 and 7
				fromX = w - 1 - x
			}
			if (orientation-1)%4 >= 2 { // 3, 4, 7 and 8
				fromY = h - 1 - y
			}
			if sideways {
				fromX, fromY = fromY, fromX
			}
			turned.SetRGBA(x, y, picture.RGBAAt(fromX, fromY))
		}
	}
	return turned
}
