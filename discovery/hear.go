package discovery

import (
	"context"
	"fmt"

	"github.com/libp2p/zeroconf/v2"

	"github.com/edged/edged/internal/cluster/pki"
)

// serviceOf has a hash, because the cluster's key is nobody else's business.
func serviceOf(cluster pki.PublicKey) string {
	hash := digestOf(cluster[:])
	return fmt.Sprintf("_edged-%x._udp", hash[:4])
}

// BrowseKeys asks by mDNS over IPv4 until ctx ends, and returns the keys of the cluster's
// nodes that answer. It announces nothing and dials nobody, so the keys are only claimed.
func BrowseKeys(ctx context.Context, cluster pki.PublicKey) (keys []pki.PublicKey, err error) {
	entries, ended := make(chan *zeroconf.ServiceEntry), make(chan error, 1)
	go func() {
		ended <- zeroconf.Browse(ctx, serviceOf(cluster), "local", entries, zeroconf.SelectIPTraffic(zeroconf.IPv4))
	}()
	for {
		select {
		case err := <-ended:
			return keys, err
		case entry, open := <-entries:
			if !open {
				return keys, <-ended
			}
			for _, found := range announced(entry.Text) {
				if key, err := found.ID.ExtractPublicKey(); err == nil {
					if raw, _ := key.Raw(); len(raw) == len(cluster) {
						keys = append(keys, pki.PublicKey(raw))
					}
				}
			}
		}
	}
}
