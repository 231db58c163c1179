package mesh

// Gauge is a reading of the connection under a stream, in bytes.
type Gauge struct {
	// Window is the congestion window: how much may be sent in a round trip.
	Window int64
	// Received counts all that has arrived, for any stream and in any order.
	Received int64
}

// Gauge reads the stream's connection. It reports false over TCP and in a tunnel.
func (s *Stream) Gauge() (Gauge, bool) {
	if s.session == nil || s.session.quic == nil {
		return Gauge{}, false
	}
	stats := s.session.quic.ConnectionStats()
	return Gauge{Window: int64(stats.CongestionWindow), Received: int64(stats.BytesReceived)}, true
}
