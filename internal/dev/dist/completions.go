package dist

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"
)

// completions returns the scripts of `edged completion`, under the names given. They ask the
// binary for every word, so they depend on its name alone, and no foreign build need be run.
func completions(bashName, zshName, fishName string) ([]entry, error) {
	var bash, zsh, fish bytes.Buffer
	edged := &cobra.Command{Use: "edged"}
	err := errors.Join(edged.GenBashCompletionV2(&bash, true), edged.GenZshCompletion(&zsh), edged.GenFishCompletion(&fish, true))
	return []entry{{bashName, 0o644, bash.Bytes()}, {zshName, 0o644, zsh.Bytes()}, {fishName, 0o644, fish.Bytes()}}, err
}
