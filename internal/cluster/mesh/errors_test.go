package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-yamux/v5"
	"github.com/quic-go/quic-go"

	"github.com/edged/edged/internal/base/wire"
)

func TestNoUserReadsTheTransportsWords(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{&network.ConnError{ErrorCode: network.ConnSupplanted, TransportError: &quic.ApplicationError{}}, "the connection broke"},
		{fmt.Errorf("open: %w", &quic.StatelessResetError{}), "the connection broke"},
		{context.DeadlineExceeded, "it did not answer in time"},
		{dialError{[]string{"192.0.2.1:7420"}, context.DeadlineExceeded}, "nothing answers at 192.0.2.1:7420"},
		{broken(yamux.ErrStreamClosed), "the connection broke"},
		{io.ErrUnexpectedEOF, "the connection broke"},
		{broken(yamux.ErrTimeout), "it did not answer in time"},
		{fmt.Errorf("%w: invalid code=c1", wire.ErrMalformed), "message is malformed"},
		{errNoAddress, "no address of it is known"},
	} {
		if got := Plain(c.err).Error(); got != c.want {
			t.Errorf("%v is worded %q, want %q", c.err, got, c.want)
		}
	}
}

func TestALostConnectionIsWordedAndIsNoEnd(t *testing.T) {
	err := broken(fmt.Errorf("yamux: %w", io.EOF))
	if err.Error() != "the connection broke" || !errors.Is(err, ErrBroke) || !errors.Is(err, network.ErrReset) || errors.Is(err, io.EOF) {
		t.Errorf("got %#v", err)
	}
}
