package tpch

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// The domains of the parameters.
var (
	regions = []string{"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"}
	// nations has those of each region.
	nations = [][]string{
		{"ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"},
		{"ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"},
		{"CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"},
		{"FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"},
		{"EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"},
	}
	segments   = []string{"AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD"}
	modes      = []string{"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"}
	grades     = strings.Fields("STANDARD SMALL MEDIUM LARGE ECONOMY PROMO")
	finishes   = strings.Fields("ANODIZED BURNISHED PLATED POLISHED BRUSHED")
	metals     = strings.Fields("TIN NICKEL BRASS STEEL COPPER")
	packSizes  = strings.Fields("SM LG MED JUMBO WRAP")
	packs      = strings.Fields("CASE BOX BAG JAR PKG PACK CAN DRUM")
	adjectives = strings.Fields("special pending unusual express")
	nouns      = strings.Fields("packages requests accounts deposits")
	colors     = strings.Fields(`almond antique aquamarine azure beige bisque black blanched blue blush brown
		burlywood burnished chartreuse chiffon chocolate coral cornflower cornsilk cream cyan dark deep dim
		dodger drab firebrick floral forest frosted gainsboro ghost goldenrod green grey honeydew hot indian
		ivory khaki lace lavender lawn lemon light lime linen magenta maroon medium metallic midnight mint
		misty moccasin navajo navy olive orange orchid pale papaya peach peru pink plum powder puff purple
		red rose rosy royal saddle salmon sandy seashell sienna sky slate smoke snow spring steel tan
		thistle tomato turquoise violet wheat white yellow`)
)

// Substitute returns the query with parameters drawn by the specification's rules
// in place of those for validation. The draw depends only on the seed and the query's number.
func Substitute(q Query, scale float64, seed uint64) (Query, error) {
	sql := strings.Join(strings.Fields(q.SQL), " ")
	pairs := sampler{rand.New(rand.NewPCG(seed, uint64(q.Number)))}.parameters(q.Number, scale)
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(sql, pairs[i]) {
			return q, fmt.Errorf("query %d has no %s to replace", q.Number, pairs[i])
		}
	}
	// One pass, so that a new value is never taken for an old one.
	return Query{q.Number, strings.NewReplacer(pairs...).Replace(sql)}, nil
}

type sampler struct{ *rand.Rand }

// parameters returns pairs of a text in the query and what replaces it.
func (d sampler) parameters(query int, scale float64) []string {
	switch query {
	case 1:
		return []string{"1998-09-02", date(1998, 12, 1-d.between(60, 120))}
	case 2:
		return []string{"p_size = 15", fmt.Sprint("p_size = ", d.between(1, 50)), "BRASS", d.pick(metals), "EUROPE", d.pick(regions)}
	case 3:
		return []string{"BUILDING", d.pick(segments), "1995-03-15", date(1995, 3, d.between(1, 31))}
	case 4:
		return d.months("1993-07-01", "1993-10-01", 3, 1, 58)
	case 5:
		return append(d.year(), "ASIA", d.pick(regions))
	case 6:
		discount := d.between(2, 9)
		return append(d.year(), "0.05 AND 0.07", fmt.Sprintf("0.%02d AND 0.%02d", discount-1, discount+1),
			"< 24", fmt.Sprint("< ", d.between(24, 25)))
	case 7:
		two := d.Perm(25)
		return []string{"FRANCE", nations[two[0]/5][two[0]%5], "GERMANY", nations[two[1]/5][two[1]%5]}
	case 8:
		region := d.IntN(len(regions))
		return []string{"BRAZIL", d.pick(nations[region]), "AMERICA", regions[region], "ECONOMY ANODIZED STEEL", d.pick(grades, finishes, metals)}
	case 9:
		return []string{"green", d.pick(colors)}
	case 10:
		return d.months("1993-10-01", "1994-01-01", 3, 2, 25)
	case 11:
		return []string{"GERMANY", d.nation(), "0.0001000000", fmt.Sprintf("%.10f", 0.0001/scale)}
	case 12:
		two := d.Perm(len(modes))
		return append(d.year(), "'MAIL', 'SHIP'", fmt.Sprintf("'%s', '%s'", modes[two[0]], modes[two[1]]))
	case 13:
		return []string{"special", d.pick(adjectives), "requests", d.pick(nouns)}
	case 14:
		return d.months("1995-09-01", "1995-10-01", 1, 1, 60)
	case 15:
		return d.months("1996-01-01", "1996-04-01", 3, 1, 58)
	case 16:
		return []string{"Brand#45", d.brand(), "MEDIUM POLISHED", d.pick(grades, finishes),
			"49, 14, 23, 45, 19, 3, 36, 9", strings.Join(d.distinct(8, 1, 50), ", ")}
	case 17:
		return []string{"Brand#23", d.brand(), "MED BOX", d.pick(packSizes, packs)}
	case 18:
		return []string{"> 300", fmt.Sprint("> ", d.between(312, 315))}
	case 19:
		quantity := func(from int) string { return fmt.Sprintf(">= %d AND l_quantity <= %[1]d +", from) }
		return []string{"Brand#12", d.brand(), "Brand#23", d.brand(), "Brand#34", d.brand(),
			quantity(1), quantity(d.between(1, 10)), quantity(10), quantity(d.between(10, 20)), quantity(20), quantity(d.between(20, 30))}
	case 20:
		return append(d.year(), "forest", d.pick(colors), "CANADA", d.nation())
	case 21:
		return []string{"SAUDI ARABIA", d.nation()}
	case 22:
		return []string{"'13', '31', '23', '29', '30', '18', '17'", "'" + strings.Join(d.distinct(7, 10, 34), "', '") + "'"}
	}
	return nil
}

func (d sampler) between(low, high int) int { return low + d.IntN(high-low+1) }
func (d sampler) nation() string            { return d.pick(nations[d.IntN(len(nations))]) }
func (d sampler) brand() string             { return fmt.Sprintf("Brand#%d%d", d.between(1, 5), d.between(1, 5)) }

// pick joins one word of each list.
func (d sampler) pick(lists ...[]string) string {
	words := make([]string, len(lists))
	for i, list := range lists {
		words[i] = list[d.IntN(len(list))]
	}
	return strings.Join(words, " ")
}

func (d sampler) distinct(n, low, high int) []string {
	numbers := make([]string, n)
	for i, offset := range d.Perm(high - low + 1)[:n] {
		numbers[i] = strconv.Itoa(low + offset)
	}
	return numbers
}

// year moves the span of 1994 to a year from 1993 to 1997.
func (d sampler) year() []string {
	year := d.between(1993, 1997)
	return []string{"1994-01-01", date(year, 1, 1), "1995-01-01", date(year+1, 1, 1)}
}

// months moves a span to begin in a month from first to last, which count on from January 1993.
func (d sampler) months(from, to string, length, first, last int) []string {
	month := d.between(first, last)
	return []string{from, date(1993, month, 1), to, date(1993, month+length, 1)}
}

// date carries over a month or a day that is out of range.
func date(year, month, day int) string {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}
