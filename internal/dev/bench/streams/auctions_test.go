//go:build cgo

package streams

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// auctionSchemas has the columns of each stream of Nexmark's auction site (Tucker, Tufte, Papadimos and Maier, 2002).
var auctionSchemas = map[string]string{
	"person":  "id BIGINT, name VARCHAR, email VARCHAR, card VARCHAR, city VARCHAR, state VARCHAR, ts TIMESTAMP, extra VARCHAR",
	"auction": "id BIGINT, item VARCHAR, description VARCHAR, opening BIGINT, reserve BIGINT, ts TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra VARCHAR",
	"bid":     "auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, ts TIMESTAMP, extra VARCHAR",
}

const (
	// Of each round of events one is a person, three are auctions, and the rest are bids.
	round, auctionsInRound = 50, 3
	// Most events name one of the latest people and auctions, and a few name one that is yet to come.
	activePeople, openAuctions, lead = 1000, 100, 10
	// The hot person and the hot auction change once so many more have come.
	hotFor = 100
	// labelCount is the rows of the table labels.
	labelCount = 10_000
	isoTime    = "2006-01-02T15:04:05.000000"
)

// auctionSite makes the events, each of which has a time of its own.
type auctionSite struct {
	*rand.Rand
	spacing          time.Duration
	now              time.Time
	people, auctions int
}

// auctionFiles is a folder with a file of JSON Lines for each stream, and the table labels.csv.
type auctionFiles struct {
	dir string
	// end is after every event, and after the end of every window that holds one.
	end time.Time
}

func (f auctionFiles) path(stream string) string { return filepath.Join(f.dir, stream+".jsonl") }
func (f auctionFiles) labels() string            { return filepath.Join(f.dir, "labels.csv") }

func writeAuctions(t testing.TB, events int, spacing time.Duration) auctionFiles {
	f := auctionFiles{dir: t.TempDir()}
	out := map[string]*bufio.Writer{}
	for stream := range auctionSchemas {
		file, err := os.Create(f.path(stream))
		must(t, err)
		defer file.Close()
		out[stream] = bufio.NewWriter(file)
	}
	s := auctionSite{Rand: rand.New(rand.NewPCG(2002, 1)), spacing: spacing, now: past}
	for i := range events {
		switch place := i % round; {
		case place == 0:
			s.person(out["person"])
		case place <= auctionsInRound:
			s.auction(out["auction"])
		default:
			s.bid(out["bid"])
		}
		s.now = s.now.Add(spacing)
	}
	for _, w := range out {
		must(t, w.Flush())
	}
	labels := []byte("id,label\n")
	for id := range labelCount {
		labels = fmt.Appendf(labels, "%d,label-%s\n", id, s.letters(6))
	}
	must(t, os.WriteFile(f.labels(), labels, 0o600))
	f.end = s.now.Add(48 * time.Hour)
	return f
}

func (s *auctionSite) person(w io.Writer) {
	fmt.Fprintf(w, `{"id":%d,"name":"%s %s","email":"%s@%s.example","card":"%016d","city":%q,"state":%q,"ts":%q,"extra":%q}`+"\n",
		s.people, s.oneOf("Ada Bo Cy Dara Emil Fay Gus Hana Ivo June"), s.oneOf("Abara Berg Costa Dahl Endo Faye Gill Haas Ito"),
		s.letters(7), s.letters(5), s.Int64N(1e16), s.oneOf("Salem Eugene Nampa Fresno Oakland Yuma Tacoma Casper"),
		s.oneOf("OR ID CA AZ WA WY"), s.now.Format(isoTime), s.letters(120))
	s.people++
}

func (s *auctionSite) auction(w io.Writer) {
	// It lasts while about openAuctions others begin. The microseconds part those that end together.
	lasts := time.Duration(1+s.IntN(2*openAuctions*round/auctionsInRound))*s.spacing + time.Duration(s.auctions)*time.Microsecond%s.spacing
	opening := s.price()
	fmt.Fprintf(w, `{"id":%d,"item":%q,"description":%q,"opening":%d,"reserve":%d,"ts":%q,"expires":%q,"seller":%d,"category":%d,"extra":%q}`+"\n",
		s.auctions, s.letters(12), s.letters(50), opening, opening+s.price(), s.now.Format(isoTime), s.now.Add(lasts).Format(isoTime),
		s.choose(s.people, activePeople, 0.75), 10+s.IntN(5), s.letters(380))
	s.auctions++
}

func (s *auctionSite) bid(w io.Writer) {
	channel, parameter := s.oneOf("web phone tablet kiosk"), ""
	if s.IntN(2) == 0 {
		partner := s.IntN(10_000)
		channel = fmt.Sprint("partner-", partner)
		if partner%10 > 0 {
			parameter = fmt.Sprint("&channel_id=", partner)
		}
	}
	fmt.Fprintf(w, `{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"https://bids.example/%s/%s/%s/item?from=list%s","ts":%q,"extra":%q}`+"\n",
		s.choose(s.auctions, openAuctions, 0.5), s.choose(s.people, activePeople, 0.75), s.price(), channel,
		s.letters(4), s.letters(4), s.letters(4), parameter, s.now.Format(isoTime), s.letters(68))
}

// choose returns one of so many IDs: the hot one with some probability, or else one of the most recent.
func (s *auctionSite) choose(count, recent int, hot float64) int {
	if s.Float64() < hot {
		return (count - 1) / hotFor * hotFor
	}
	recent = min(recent, count)
	return count - recent + s.IntN(recent+lead)
}

// price is in cents, and spread evenly over the decades from a dollar to a million.
func (s *auctionSite) price() int { return int(100 * math.Pow(10, 6*s.Float64())) }

func (s *auctionSite) oneOf(words string) string {
	list := strings.Fields(words)
	return list[s.IntN(len(list))]
}

// letters returns about so many, at random.
func (s *auctionSite) letters(about int) string {
	text := make([]byte, about-about/5+s.IntN(2*(about/5)+1))
	for i := range text {
		text[i] = 'a' + byte(s.IntN(26))
	}
	return string(text)
}
