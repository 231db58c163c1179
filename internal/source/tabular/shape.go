package tabular

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// An object with more than maxKeys, or whose keys each come in less than 1/rareKeys of
	// the rows, has data for keys. Those must not become part of a type, which every advert would carry.
	maxKeys  = 200
	rareKeys = 10
	// maxShapes is the most keys, at any depth, that one column's type may have.
	maxShapes = 1000
)

// shape is what the values at one place in nested JSON have been.
type shape struct {
	scalars kinds
	// gaps says that some were words for no value, which json_transform makes NULL among numbers and dates.
	gaps bool
	// item is the shape of arrays' items, if there were arrays.
	item *shape
	// objects counts the objects, and members all their members.
	objects, members int
	keys             []string
	values           []*shape
	// loose says that no type but JSON holds them.
	loose bool
	// size counts the keys below a column's own shape.
	size int
}

func (s *shape) add(text []byte) {
	s.take(gjson.ParseBytes(text), &s.size)
	if s.size > maxShapes {
		*s = shape{loose: true}
	}
}

func (s *shape) take(v gjson.Result, size *int) {
	switch {
	case s.loose || *size > maxShapes:
	case v.IsObject():
		s.objects++
		next := 0
		for key, value := range v.ForEach {
			if next >= len(s.keys) || s.keys[next] != key.Str {
				next = s.key(key.Str, size)
				if s.loose {
					return
				}
			}
			s.values[next].take(value, size)
			s.members, next = s.members+1, next+1
		}
	case v.IsArray():
		if s.item == nil {
			s.item = new(shape)
		}
		for _, item := range v.ForEach {
			s.item.take(item, size)
		}
	case v.Type == gjson.String && isMissing([]byte(v.Str)):
		s.gaps = true
	case v.Type == gjson.String:
		s.scalars |= new(profile).kindOf(nil, []byte(v.Str), Exact, 0)
	case v.Type != gjson.Null:
		s.scalars |= new(profile).kindOf(nil, []byte(v.Raw), Literal, 0)
	}
}

// key returns the place of a key, or makes the shape loose.
func (s *shape) key(name string, size *int) int {
	i := slices.IndexFunc(s.keys, func(k string) bool { return strings.EqualFold(k, name) })
	if i >= 0 && s.keys[i] != name || i < 0 && len(s.keys) == maxKeys || name == "" || strings.ContainsRune(name, 0) {
		s.loose, s.keys, s.values = true, nil, nil
		return i
	}
	if i < 0 {
		i = len(s.keys)
		s.keys, s.values = append(s.keys, strings.Clone(name)), append(s.values, new(shape))
		*size++
	}
	return i
}

// structure returns the shape as json_transform takes it.
func (s *shape) structure() string {
	switch objects, arrays, scalars := s.objects > 0, s.item != nil, s.scalars != 0 || s.gaps; {
	case s.loose:
	case arrays && !objects && !scalars:
		return "[" + s.item.structure() + "]"
	case objects && !arrays && !scalars && len(s.keys) > 0 && s.members*rareKeys >= s.objects*len(s.keys):
		var members []string
		for i, key := range s.keys {
			name, _ := json.Marshal(key) // a string always encodes
			members = append(members, string(name)+":"+s.values[i].structure())
		}
		return "{" + strings.Join(members, ",") + "}"
	case objects || arrays || !scalars || s.scalars&huge != 0:
	case s.scalars != 0 && typeOf(s.scalars) != "":
		return strconv.Quote(typeOf(s.scalars))
	case s.scalars&^(temporal|clock|text) == 0:
		return `"VARCHAR"`
	}
	return `"JSON"`
}

// mixesNumbers reports whether any one place has had both numbers and text.
func (s *shape) mixesNumbers() bool {
	return s.scalars&numeric != 0 && s.scalars&text != 0 || s.item != nil && s.item.mixesNumbers() || slices.ContainsFunc(s.values, (*shape).mixesNumbers)
}
