package tofu

import (
	"errors"
	"path/filepath"
	"strings"

	"credd/internal/credfile/tofurc"
	"credd/internal/tool/wiring"
)

const volumePlugins = "share/opentofu/plugins"

// WireVolume writes a whole CLI config, and links the helper where tofu looks for it.
func (Tool) WireVolume(v *wiring.Volume, n wiring.Needs) error {
	for _, name := range []string{"share", "share/opentofu", volumePlugins} {
		if err := v.Mkdir(name, 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		v.Link(wiring.TofuHelper, "bin/"+wiring.TofuHelperLink),
		// This one is absolute, since for terraform its folder is also mounted under HOME.
		v.Link(filepath.Join(v.Dir, "bin", wiring.TofuHelper), volumePlugins+"/"+wiring.TofuHelperLink),
		v.Write("tofurc", strings.NewReader(configText(n, tofurc.File{})), 0o644),
	)
}
