//go:build cgo

package streams

import (
	"fmt"
	"strconv"
	"strings"
)

// nexmarkQuery is a continuous query, and the batch query whose answer it must give.
type nexmarkQuery struct {
	// reads names its streams.
	reads      string
	cql, batch string
	// fold is nil if its rows are the answer as they are.
	fold fold
}

// eachBid is a query of one bid at a time, whose FROM has %s for the window.
func eachBid(sql string) nexmarkQuery {
	return nexmarkQuery{reads: "bid", cql: strings.Replace(sql, "%s", "[NOW]", 1), batch: strings.Replace(sql, "%s", "", 1)}
}

// unbounded is a query of all events so far, which is its own batch query.
func unbounded(reads string, f fold, sql string) nexmarkQuery {
	return nexmarkQuery{reads: reads, cql: sql, batch: sql, fold: f}
}

// daily is a report on each day's bids, by some keys.
func daily(keys, aggregates string) nexmarkQuery {
	return nexmarkQuery{
		reads: "bid",
		cql:   "SELECT " + keys + "CAST(window_start AS DATE) AS day, " + aggregates + " FROM bid [RANGE 1 DAY SLIDE 1 DAY] GROUP BY ALL",
		batch: "SELECT " + keys + "CAST(ts AS DATE) AS day, " + aggregates + " FROM bid GROUP BY ALL",
	}
}

// inBands gives a count four times: of all bids, and of the low, the middling and the high.
func inBands(name, count string) string {
	return fmt.Sprintf(`%[2]s AS %[1]s, %[2]s FILTER (price < 10000) AS low_%[1]s,
		%[2]s FILTER (price >= 10000 AND price < 1000000) AS middling_%[1]s, %[2]s FILTER (price >= 1000000) AS high_%[1]s`, name, count)
}

// totals adds up the second column by the first.
func totals(rows []string) (table []string) {
	sums := map[string]int{}
	for _, row := range rows {
		key, text, _ := strings.Cut(row, ",")
		count, _ := strconv.Atoi(text) // a wrong one makes a wrong sum
		sums[key] += count
	}
	for key, sum := range sums {
		table = append(table, fmt.Sprint(key, ",", sum))
	}
	return table
}

const (
	validBids  = "auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires"
	tenSeconds = "[RANGE 10 SECONDS SLIDE 10 SECONDS]"
)

var dayCounts = inBands("bids", "count(*)") + ", " + inBands("bidders", "count(DISTINCT bidder)") + ", " + inBands("auctions", "count(DISTINCT auction)")

// nexmark has the queries, by the numbers that Flink's suite gives them. CQL can say them all, but for
// the files that 10 writes. Those that the suite groups by day have a window of a day, and so give
// no running figures. The others that it keeps up to date emit each change.
var nexmark = []nexmarkQuery{
	// Every bid.
	0: eachBid("SELECT auction, bidder, price, ts, extra FROM bid %s"),
	// Every bid, in euros.
	1: eachBid("SELECT auction, bidder, price * 0.908 AS euros, ts, extra FROM bid %s"),
	// The bids for a few auctions.
	2: eachBid("SELECT auction, price FROM bid %s WHERE auction % 123 = 0"),
	// Who sells in one category, in three states.
	3: unbounded("auction person", nil, `
		SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
		WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')`),
	// The average of the best bids, in each category.
	4: unbounded("auction bid", latest(1), `
		SELECT category, avg(best) AS price
		FROM (SELECT a.id, a.category, max(b.price) AS best FROM `+validBids+` GROUP BY a.id, a.category)
		GROUP BY category`),
	// The auctions with the most bids in ten seconds, every two.
	5: {reads: "bid", cql: `
		SELECT auction, window_end, count(*) AS bids FROM bid [RANGE 10 SECONDS SLIDE 2 SECONDS]
		GROUP BY auction, window_end QUALIFY rank() OVER (ORDER BY count(*) DESC) = 1`, batch: `
		WITH panes AS (SELECT auction, time_bucket(INTERVAL 2 SECONDS, ts) AS pane, count(*) AS n FROM bid GROUP BY ALL),
			counts AS (SELECT auction, pane + to_seconds(hop) AS window_end, sum(n) AS bids FROM panes, range(2, 12, 2) hops(hop) GROUP BY ALL)
		FROM counts QUALIFY rank() OVER (PARTITION BY window_end ORDER BY bids DESC) = 1`},
	// The average price of each seller's last ten auctions that have ended.
	6: {reads: "auction bid", fold: latest(1), cql: `
		SELECT seller, avg(best) AS price
		FROM (SELECT a.id, a.seller, max(b.price) AS best FROM ` + validBids + ` WHERE a.expires < now() GROUP BY a.id, a.seller)
			[PARTITION BY seller ROWS 10]
		GROUP BY seller`, batch: `
		SELECT seller, avg(best) AS price
		FROM (SELECT a.seller, max(b.price) AS best FROM ` + validBids + ` GROUP BY a.id, a.seller, a.expires
			QUALIFY row_number() OVER (PARTITION BY a.seller ORDER BY a.expires DESC) <= 10)
		GROUP BY seller`},
	// The highest bids of each ten seconds.
	7: {reads: "bid", cql: `
		SELECT auction, bidder, price, ts, extra FROM bid ` + tenSeconds + ` QUALIFY rank() OVER (ORDER BY price DESC) = 1`, batch: `
		SELECT auction, bidder, price, ts, extra FROM bid QUALIFY price = max(price) OVER (PARTITION BY time_bucket(INTERVAL 10 SECONDS, ts))`},
	// The people who joined and began an auction in the same ten seconds.
	8: {reads: "auction person", cql: `
		SELECT DISTINCT p.id, p.name, p.window_start
		FROM person ` + tenSeconds + ` p JOIN auction ` + tenSeconds + ` a ON a.seller = p.id`, batch: `
		SELECT DISTINCT p.id, p.name, time_bucket(INTERVAL 10 SECONDS, p.ts) AS window_start
		FROM person p JOIN auction a ON a.seller = p.id AND time_bucket(INTERVAL 10 SECONDS, a.ts) = time_bucket(INTERVAL 10 SECONDS, p.ts)`},
	// Each auction, with its best bid.
	9: unbounded("auction bid", latest(1), `
		SELECT a.*, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra FROM `+validBids+`
		QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) = 1`),
	// Every bid, with the day and the minute under which it would be filed.
	10: eachBid("SELECT auction, bidder, price, ts, extra, strftime(ts, '%Y-%m-%d') AS day, strftime(ts, '%H:%M') AS minute FROM bid %s"),
	// The bids in each of a bidder's visits.
	11: {reads: "bid", cql: `
		SELECT bidder, count(*) AS bids, window_start, window_end FROM bid [SESSION 10 SECONDS BY bidder] GROUP BY ALL`, batch: `
		WITH gaps AS (SELECT bidder, ts, ts >= lag(ts) OVER (PARTITION BY bidder ORDER BY ts) + INTERVAL 10 SECONDS AS returns FROM bid),
			visits AS (SELECT bidder, ts, count(*) FILTER (returns) OVER (PARTITION BY bidder ORDER BY ts) AS visit FROM gaps)
		SELECT bidder, count(*) AS bids, min(ts) AS window_start, max(ts) + INTERVAL 10 SECONDS AS window_end FROM visits GROUP BY bidder, visit`},
	// Each bidder's bids, in windows of the time of arrival. Only their totals are determined. The suite's windows are of ten seconds.
	12: {reads: arrivingBid, fold: totals, cql: `
		SELECT bidder, count(*) AS bids FROM ` + arrivingBid + ` [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY bidder`, batch: `
		SELECT bidder, count(*) AS bids FROM bid GROUP BY bidder`},
	// Every bid, with a label from a table.
	13: eachBid("SELECT auction, bidder, price, ts, label FROM bid %s JOIN labels ON labels.id = auction % 10000"),
	// Some arithmetic and text for each of the dear bids.
	14: eachBid(`
		SELECT auction, bidder, price * 0.908 AS euros,
			CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day' WHEN hour(ts) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'twilight' END AS light,
			ts, extra, length(extra) - length(replace(extra, 'c', '')) AS cs
		FROM bid %s WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000`),
	// Each day's bids, bidders and auctions, in bands of price.
	15: daily("", dayCounts),
	// The same for each channel.
	16: daily("channel, ", "max(strftime(ts, '%H:%M')) AS last_minute, "+dayCounts),
	// Each auction's bids and prices, by day.
	17: daily("auction, ", inBands("bids", "count(*)")+", min(price) AS lowest, max(price) AS highest, avg(price) AS mean, sum(price) AS total"),
	// Each bidder's last bid in each auction.
	18: {reads: "bid", fold: latest(2), cql: `
		SELECT auction, bidder, price, channel, url, ts, extra FROM bid [PARTITION BY bidder, auction ROWS 1]`, batch: `
		FROM bid QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) = 1`},
	// The ten best bids of each auction.
	19: unbounded("bid", latest(2), `
		SELECT auction, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS place, bidder, price, channel, url, ts, extra
		FROM bid QUALIFY place <= 10`),
	// Each bid in one category, with its auction.
	20: unbounded("auction bid", nil, `
		SELECT b.*, a.item, a.description, a.opening, a.reserve, a.ts AS began, a.expires, a.seller, a.category, a.extra AS auction_extra
		FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10`),
	// The number of each bid's channel, from its name or its URL.
	21: eachBid(`
		SELECT auction, bidder, price, channel,
			CASE lower(channel) WHEN 'web' THEN '0' WHEN 'phone' THEN '1' WHEN 'tablet' THEN '2' WHEN 'kiosk' THEN '3'
				ELSE regexp_extract(url, '[?&]channel_id=([^&]*)', 1) END AS channel_id
		FROM bid %s WHERE lower(channel) IN ('web', 'phone', 'tablet', 'kiosk') OR regexp_matches(url, '[?&]channel_id=')`),
	// The folders in each bid's URL.
	22: eachBid(`
		SELECT auction, bidder, price, channel,
			split_part(url, '/', 4) AS folder1, split_part(url, '/', 5) AS folder2, split_part(url, '/', 6) AS folder3
		FROM bid %s`),
}
