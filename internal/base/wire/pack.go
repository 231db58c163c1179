package wire

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// packWindow covers what repeats in a message, and keeps the codec's memory small.
const packWindow = 64 << 10

// Only a wrong option makes either constructor fail.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(packWindow), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxFrame))
		return d
	})
)

// Pack is Marshal for a value that is mostly text, and worth compressing.
func Pack(v any) ([]byte, error) {
	data, err := Marshal(v)
	if err != nil {
		return nil, err
	}
	return packer().EncodeAll(data, nil), nil
}

// Unpack decodes what Pack wrote into the pointer v.
func Unpack(packed []byte, v any) error {
	data, err := unpacker().DecodeAll(packed, nil)
	if err != nil {
		return fmt.Errorf("%w: %s", ErrMalformed, err.Error())
	}
	return Unmarshal(data, v)
}
