package sqltree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// Decode reads a JSON document.
func Decode(data []byte) (*Node, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return decode(dec)
}

func decode(dec *json.Decoder) (*Node, error) {
	tok, err := dec.Token()
	if err != nil || tok == nil {
		return nil, err
	}
	switch tok := tok.(type) {
	case string:
		return String(tok), nil
	case json.Delim:
		n := &Node{kind: kindList}
		if tok == '{' {
			n.kind = kindObject
		}
		for dec.More() {
			if n.kind == kindObject {
				key, err := decode(dec)
				if err != nil {
					return nil, err
				}
				n.keys = append(n.keys, key.text)
			}
			val, err := decode(dec)
			if err != nil {
				return nil, err
			}
			n.vals = append(n.vals, val)
		}
		_, err := dec.Token()
		return n, err
	default:
		return &Node{text: fmt.Sprint(tok)}, nil
	}
}

// JSON returns the node as a document.
func (n *Node) JSON() string { return string(appendJSON(nil, n)) }

func appendJSON(b []byte, n *Node) []byte {
	if n == nil {
		return append(b, "null"...)
	}
	brackets := "[]"
	switch n.kind {
	case kindLiteral:
		return append(b, n.text...)
	case kindString:
		if !strings.ContainsFunc(n.text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			return append(append(append(b, '"'), n.text...), '"')
		}
		quoted, _ := json.Marshal(n.text) // a string always encodes
		return append(b, quoted...)
	case kindObject:
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i, v := range n.vals {
		if i > 0 {
			b = append(b, ',')
		}
		if n.kind == kindObject {
			b = append(appendJSON(b, String(n.keys[i])), ':')
		}
		b = appendJSON(b, v)
	}
	return append(b, brackets[1])
}

// Document returns a query in the form that json_deserialize_sql reads.
func Document(query *Node) string {
	return `{"error":false,"statements":[{"node":` + query.JSON() + `}]}`
}
