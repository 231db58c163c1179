package tabular

// kinds is a set of the kinds of value in a column.
type kinds uint32

const (
	integer kinds = 1 << iota
	// huge is an integer beyond 64 bits, and inexact marks one that a DOUBLE would round.
	huge
	inexact
	fraction
	// marked is a number whose kind depends on the decimal mark.
	marked
	// spaced is digits in groups, and infinite the word NaN or Inf. Each is a number only beside others.
	spaced
	infinite
	// powered is like 12E3, which is as likely an ID. It too is a number only beside others.
	powered
	// code is digits that a number would not keep.
	code
	date
	timestamp
	zoned
	clock
	boolean
	text
	nested
	binary

	numeric  = integer | huge | inexact | fraction | marked | spaced | infinite | powered
	temporal = date | timestamp | zoned
)

// typeOf returns the type that holds values of all the kinds, or "" if only text does.
func typeOf(k kinds) string {
	switch {
	case k&binary != 0:
		return "BLOB"
	case k == boolean:
		return "BOOLEAN"
	case k == clock:
		return "TIME"
	case k == date:
		return "DATE"
	case k&^temporal == 0 && k&zoned != 0:
		return "TIMESTAMP WITH TIME ZONE"
	case k&^temporal == 0:
		return "TIMESTAMP"
	case k&^numeric != 0, k == infinite, k&(spaced|powered) != 0 && k&fraction == 0:
		return ""
	case k&(fraction|infinite) != 0 && k&inexact != 0:
		return ""
	case k&(fraction|infinite) != 0:
		return "DOUBLE"
	case k&huge != 0:
		return "HUGEINT"
	}
	return "BIGINT"
}
