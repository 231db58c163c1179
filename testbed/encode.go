package testbed

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// keepSchemas fixes the order of each stream's columns in a node's settings, which a map would lose.
// keys are those of the text that the settings came from, in which they lie under a prefix.
func keepSchemas(settings map[string]any, keys [][]string, prefix ...string) error {
	streams, _ := settings["streams"].(map[string]any)
	for name, stream := range streams {
		stream, _ := stream.(map[string]any)
		schema, ok := stream["schema"].(map[string]any)
		if !ok {
			continue // The config's own reader has the words for it.
		}
		at := slices.Concat(prefix, []string{"streams", name, "schema"})
		var lines unstable.RawMessage
		for _, key := range keys {
			if column := key[len(key)-1]; slices.Equal(key[:len(key)-1], at) {
				line, err := toml.Marshal(map[string]any{column: schema[column]})
				if err != nil {
					return err
				}
				lines = append(lines, line...)
			}
		}
		stream["schema"] = lines
	}
	return nil
}

func encode(tree map[string]any) ([]byte, error) {
	var text bytes.Buffer
	err := toml.NewEncoder(&text).EnableMarshalerInterface().Encode(tree)
	return text.Bytes(), err
}
