package git

import (
	"path/filepath"
	"strings"

	"credd/internal/tool/wiring"
)

// WireVolume writes the file that the other containers' git includes.
func (Tool) WireVolume(v *wiring.Volume, n wiring.Needs) error {
	s := wholeHost
	if v.GitByPath {
		s = pathPrefix
	}
	text := includeText(n, filepath.Join(v.Dir, "bin"), s.always)
	return v.Write(includeName, strings.NewReader(text), 0o644)
}
