package mesh

import (
	"context"
	"fmt"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/quic-go/quic-go"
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
		{errNoAddress, "no address of it is known"},
	} {
		if got := plainly(c.err); got != c.want {
			t.Errorf("%v is worded %q, want %q", c.err, got, c.want)
		}
	}
}
