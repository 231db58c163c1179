package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
)

// call is a request whose token is good.
type call struct {
	*client
	request *http.Request
	session *api.Session
	options url.Values
	// badOption is the first option whose value could not be read.
	badOption error
}

func (c *call) context() context.Context { return c.request.Context() }

// checkOptions refuses those that a route lacks, since a misspelt one must not be dropped without a word.
func (c *call) checkOptions(known []string) (err error) {
	c.options, err = url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		return fault.New(fault.Invalid, "the URL's options cannot be read: %v", err).Fix("Percent-encode each value.")
	}
	for _, name := range slices.Sorted(maps.Keys(c.options)) {
		if !slices.Contains(known, name) {
			return fault.New(fault.Invalid, "this route has no option %.40q", name).Fix("Its options are %v.", known)
		}
	}
	return nil
}

func (c *call) reject(name, want string) {
	if c.badOption == nil {
		c.badOption = fault.New(fault.Invalid, "the option %s is %.40q", name, c.options.Get(name)).Fix("Give %s.", want)
	}
}

// flag is true for an option with no value too.
func (c *call) flag(name string) bool {
	if c.options.Get(name) == "" {
		return c.options.Has(name)
	}
	value, err := strconv.ParseBool(c.options.Get(name))
	if err != nil {
		c.reject(name, "true or false")
	}
	return value
}

func (c *call) count(name string, otherwise int64) int64 {
	if !c.options.Has(name) {
		return otherwise
	}
	value, err := strconv.ParseInt(c.options.Get(name), 10, 64)
	if err != nil || value < 0 {
		c.reject(name, "a whole number, from 0 up")
	}
	return value
}

// choice returns the first of the values if the option is absent.
func (c *call) choice(name string, values ...string) string {
	if !c.options.Has(name) {
		return values[0]
	}
	if !slices.Contains(values, c.options.Get(name)) {
		c.reject(name, "one of "+strings.Join(values, ", "))
	}
	return c.options.Get(name)
}

// params returns the values of $1, $2 and so on, which take their types from the query.
func (c *call) params() (params []api.Param) {
	for _, value := range c.options["param"] {
		params = append(params, api.Param{Value: &value})
	}
	return params
}

// sql returns the body, whatever its declared type, as curl calls any text a form.
// It also reports a wrong option, so it is called after those are read.
func (c *call) sql() (string, error) {
	if c.badOption != nil {
		return "", c.badOption
	}
	text, err := charset.ReadAll(c.client, query.MaxSQL+1)
	switch {
	case err != nil:
		return "", err
	case len(text) > query.MaxSQL:
		return "", statusError{http.StatusRequestEntityTooLarge, query.ErrTooLong}
	case !utf8.Valid(text):
		return "", fault.New(fault.Invalid, "the SQL is not UTF-8").Fix("Send it as UTF-8.")
	}
	return string(text), nil
}

func reply[T any](c *call, body T, err error) error {
	if err == nil {
		api.WriteJSON(c, http.StatusOK, body)
	}
	return err
}

// orEmpty keeps an empty list from being null in JSON.
func orEmpty[S ~[]E, E any](list S) S {
	if list == nil {
		return S{}
	}
	return list
}
