package mesh

import (
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/x/rate"
)

// newResourceManager sets limits for a full mesh of 50 nodes, all of which may
// come back at once from behind one address. libp2p's defaults scale with memory,
// and on a small board refuse the ninth.
//
// No connection manager trims connections: a member's is always wanted, and
// strangers' are bounded in gate.go.
func newResourceManager() (network.ResourceManager, error) {
	const perAddress = 128
	limits := rcmgr.PartialLimitConfig{
		// Memory counts receive windows that are promised, not bytes in use.
		System:      rcmgr.ResourceLimits{Conns: 1024, ConnsInbound: 384, FD: 512, Streams: 16384, Memory: 256 << 20},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: 128, Streams: 2048},
		PeerDefault: rcmgr.ResourceLimits{ConnsInbound: 32, StreamsInbound: 256, StreamsOutbound: 256, Memory: 128 << 20},
	}
	newConns := rate.Limit{RPS: 20, Burst: 2 * perAddress}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: perAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 128, ConnCount: perAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{{Prefix: loopback4}, {Prefix: loopback6}},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: newConns}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 128, Limit: newConns}},
				GracePeriod:      time.Minute,
			},
		}))
}
