package partition

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPoints = 1_000_000
	maxAxes   = 32
	// maxName leaves room for endings within a file system's 255 bytes.
	maxName = 200
)

// Setting is a parameter with one value.
type Setting struct {
	Name  string `json:"name,omitzero"`
	Value string `json:"value"`
	// Quoted marks a string. Any other value is a JSON number or boolean.
	Quoted bool `json:"quoted,omitzero"`
}

// Axis is a parameter with all its values, whose own names are ignored.
type Axis struct {
	Name   string    `json:"name"`
	Values []Setting `json:"values"`
}

// Text returns the input of a grid's point: one line of JSON, with its keys in
// the order of the axes. For any other unit it returns nil.
func (u Unit) Text() []byte {
	if len(u.Point) == 0 {
		return nil
	}
	text := []byte{'{'}
	for _, s := range u.Point {
		text = append(appendString(text, s.Name), ':')
		if s.Quoted {
			text = appendString(text, s.Value)
		} else {
			text = append(text, s.Value...)
		}
		text = append(text, ',')
	}
	return append(text[:len(text)-1], "}\n"...)
}

func appendString(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return append(text, quoted...)
}

// Grid returns a unit for each combination of the axes' values, the last axis
// varying fastest. There may be 32 axes and 1,000,000 points.
//
// A unit's name is like "rate=0.1,seed=2", and is a safe file name: what is not
// a letter, a digit or one of "+-._" is written as %XX, and a name of more than
// 200 bytes is cut short and ends in a hash of the whole.
func Grid(axes []Axis) ([]Unit, error) {
	points, err := countPoints(axes)
	if err != nil {
		return nil, err
	}
	terms := make([][]string, len(axes))
	for a, axis := range axes {
		terms[a], err = axis.terms()
		if err != nil {
			return nil, err
		}
	}
	units, parts := make([]Unit, points), make([]string, len(axes))
	for i := range units {
		point, rest := make([]Setting, len(axes)), i
		for a := len(axes) - 1; a >= 0; a-- {
			v := rest % len(terms[a])
			rest /= len(terms[a])
			point[a], parts[a] = axes[a].Values[v], terms[a][v]
			point[a].Name = axes[a].Name
		}
		units[i] = Unit{Name: shorten(strings.Join(parts, ",")), Point: point}
	}
	return units, nil
}

func countPoints(axes []Axis) (int, error) {
	if len(axes) == 0 || len(axes) > maxAxes {
		return 0, fmt.Errorf("a grid takes 1 to %d axes, not %d", maxAxes, len(axes))
	}
	points, seen := 1, map[string]bool{}
	for _, axis := range axes {
		switch {
		case axis.Name == "":
			return 0, errors.New("an axis has no name")
		case seen[axis.Name]:
			return 0, fmt.Errorf("two axes are named %.80q", axis.Name)
		case len(axis.Values) == 0:
			return 0, fmt.Errorf("the axis %.80q has no values", axis.Name)
		case len(axis.Values) > maxPoints/points:
			return 0, errors.New("the grid has more than 1,000,000 points")
		}
		points, seen[axis.Name] = points*len(axis.Values), true
	}
	return points, nil
}

// terms returns each value's part of a unit's name.
func (a Axis) terms() ([]string, error) {
	terms, seen := make([]string, len(a.Values)), make(map[string]bool, len(a.Values))
	// A leading dot would hide the file, and a leading dash would read as an option.
	name := escape(a.Name)
	if name[0] == '.' || name[0] == '-' {
		name = fmt.Sprintf("%%%02X%s", name[0], name[1:])
	}
	for i, v := range a.Values {
		if !v.Quoted && !isScalar(v.Value) {
			return nil, fmt.Errorf("the axis %.80q has %.80q, which is neither a number nor a boolean", a.Name, v.Value)
		}
		if seen[v.Value] {
			return nil, fmt.Errorf("the axis %.80q has %.80q twice", a.Name, v.Value)
		}
		terms[i], seen[v.Value] = name+"="+escape(v.Value), true
	}
	return terms, nil
}

func isScalar(text string) bool {
	return text == "true" || text == "false" || json.Valid([]byte(text)) && strings.Trim(text, "0123456789+-.eE") == ""
}

func escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("+-._", r) {
			b.WriteRune(r)
		} else {
			for i := range size {
				fmt.Fprintf(&b, "%%%02X", text[i])
			}
		}
		text = text[size:]
	}
	return b.String()
}

// shorten keeps names apart, since no whole name holds a tilde.
func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	end := fmt.Sprintf("~%x", sum[:16])
	return strings.ToValidUTF8(name[:maxName-len(end)], "") + end
}
