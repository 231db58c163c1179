package pgwire

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
)

// The SQLSTATE codes that edged gives of its own accord.
const (
	warning            = "01000"
	protocolViolation  = "08P01"
	unsupported        = "0A000"
	outOfRange         = "22003"
	badEncoding        = "22021"
	badValue           = "22023"
	badText            = "22P02"
	badBinary          = "22P03"
	inTransaction      = "25001"
	readOnly           = "25006"
	noTransaction      = "25P01"
	failedTransaction  = "25P02"
	noStatement        = "26000"
	notAuthorized      = "28000"
	badPassword        = "28P01"
	noPortal           = "34000"
	noSavepoint        = "3B001"
	syntaxError        = "42601"
	noSetting          = "42704"
	noFunction         = "42883"
	noTable            = "42P01"
	noParameter        = "42P02"
	portalExists       = "42P03"
	statementExists    = "42P05"
	unknownType        = "42P18"
	outOfMemory        = "53200"
	tooManyConnections = "53300"
	tooLarge           = "54000"
	cancelled          = "57014"
	shuttingDown       = "57P01"
	idleTooLong        = "57P05"
)

var (
	errCancelled = failure(cancelled, "the query was cancelled by its client")
	errTimeout   = failure(cancelled, "the query ran past statement_timeout")
	errShutdown  = failure(shuttingDown, "the node is stopping")
)

// problem is an error as PostgreSQL tells it.
type problem struct {
	code  string
	fault *fault.Error
	// position counts characters of the query's text from 1, and is 0 for none.
	position int
}

func (p *problem) Error() string { return p.fault.Error() }

func failure(code, format string, args ...any) *problem {
	return &problem{code: code, fault: fault.New(fault.Invalid, format, args...)}
}

func violation(format string, args ...any) *problem {
	return failure(protocolViolation, format, args...)
}

func coded(code string, err error) *problem { return &problem{code: code, fault: fault.From(err)} }

func (p *problem) hint(format string, args ...any) *problem {
	return &problem{p.code, p.fault.Fix(format, args...), p.position}
}

// codes gives an error its SQLSTATE; the first that matches counts. An error crosses from node to
// node as a kind and a text, much of it DuckDB's own, so only the text can give a closer code than the kind.
var codes = []struct {
	kind  fault.Kind
	cause *regexp.Regexp
	code  string
}{
	{fault.Invalid, regexp.MustCompile(`^edged is read-only`), readOnly},
	{fault.Invalid, regexp.MustCompile(`(?i)^(syntax error|unterminated)`), syntaxError},
	{fault.Invalid, regexp.MustCompile(`^(the (cluster|catalog) has no table|Referenced table|Table with name)`), noTable},
	{fault.Invalid, regexp.MustCompile(`^(Referenced column|.* does not have a column named)`), "42703"},
	{fault.Invalid, regexp.MustCompile(`^Ambiguous reference`), "42702"},
	{fault.Invalid, regexp.MustCompile(`^(\w+ Function with name|No function matches|Cannot compare values)`), noFunction},
	{fault.Invalid, regexp.MustCompile(`^Type with name`), "42704"},
	{fault.Invalid, regexp.MustCompile(`must appear in the GROUP BY`), "42803"},
	{fault.Invalid, regexp.MustCompile(`^the query has a parameter`), noParameter},
	{fault.Invalid, regexp.MustCompile(`^(parameter \$|Could not convert)`), badText},
	{fault.Invalid, regexp.MustCompile(`^the query (is longer|is too large|nests|has more than)`), tooLarge},
	{fault.Invalid, regexp.MustCompile(`closed to queries|is a continuous one|^a query cannot read both`), unsupported},
	{fault.Invalid, nil, "42000"},
	{fault.Failed, regexp.MustCompile(`^(on node \S+: )?Conversion Error`), badText},
	{fault.Failed, regexp.MustCompile(`^(on node \S+: )?Out of Range Error`), outOfRange},
	{fault.Failed, regexp.MustCompile(`^(on node \S+: )?Invalid Input Error`), "22000"},
	{fault.Failed, regexp.MustCompile(`needs more memory`), outOfMemory},
	{fault.Failed, regexp.MustCompile(`^node \S+ (is|has) already`), "53000"},
	{fault.Refused, nil, "42501"},
	// Not class 08, on which a pool would drop a sound connection.
	{fault.Unreachable, nil, "58000"},
}

// place matches how a node says where in a query a fault is.
var place = regexp.MustCompile(`^line (\d+), column (\d+): `)

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if errors.Is(err, api.ErrToken) {
		return coded(badPassword, err)
	}
	p := coded("XX000", err)
	cause := place.ReplaceAllString(p.fault.Cause, "")
	for _, c := range codes {
		if c.kind == p.fault.Kind && (c.cause == nil || c.cause.MatchString(cause)) {
			p.code = c.code
			break
		}
	}
	return p
}

// excerpt matches the two lines with which a remedy points at a place.
var excerpt = regexp.MustCompile(`(^|\n)  .*\n +\^$`)

// locate turns a place in the statement into a position in the client's text, which the client shows in its own way.
func (st *statement) locate(err error) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.Kind != fault.Invalid || !place.MatchString(e.Cause) {
		return err
	}
	m := place.FindStringSubmatch(e.Cause)
	line, _ := strconv.Atoi(m[1])
	column, _ := strconv.Atoi(m[2])
	p := problemOf(&fault.Error{Kind: e.Kind, Cause: e.Cause[len(m[0]):], Remedy: excerpt.ReplaceAllString(e.Remedy, "")})
	p.position = st.start + column
	for text := range strings.Lines(st.text) {
		if line <= 1 {
			break
		}
		p.position += utf8.RuneCountInString(text)
		line--
	}
	return p
}

func (p *problem) response(severity string) *pgproto3.ErrorResponse {
	r := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: p.code,
		Message: field(p.fault.Cause), Hint: field(p.fault.Remedy), Position: int32(p.position),
	}
	if p == errChanged {
		r.Routine = "RevalidateCachedQuery" // on which drivers prepare again
	}
	return r
}

// field makes text fit for a field that ends at the first zero byte.
func field(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}
