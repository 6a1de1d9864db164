package docker

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"credd/internal/credential"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

const volumeConfig = "docker/" + configName

// WireVolume changes only credd's own keys, since the callers write this file too.
func (Tool) WireVolume(v *wiring.Volume, n wiring.Needs) error {
	writable, err := v.MkdirWritable("docker") // `docker login` replaces config.json
	if err != nil {
		return err
	}
	if err := editVolumeConfig(writable, n); err != nil {
		v.Notes.Addf("remove "+volumeConfig+" and send SIGHUP",
			"docker may not be wired, since its config.json was left as it is: %v", err)
	}
	return nil
}

func editVolumeConfig(v *wiring.Volume, n wiring.Needs) error {
	old, info, err := readVolumeConfig(v)
	if err != nil {
		return err
	}
	c, err := ParseConfig(old)
	if err != nil {
		return err
	}
	callers := c.clone()
	callers.Store = c.keyring()
	maps.DeleteFunc(callers.Helpers, func(_, helper string) bool { return helper == wiring.HelperName })
	if callers.Store != "" { // a caller's own stays
		n.ExactOnly = []credential.Client{credential.Docker}
	}
	want := callers.wanted(n)
	// Any uid can read this file, so a job's own login goes to the daemon instead. That
	// would hide the logins that a script has written here.
	if n.LimitedByUID && want.Store == "" && !slices.ContainsFunc(want.Logins, isInline) {
		want.Store = wiring.HelperName
	}
	c.adopt(want)
	switch text := c.Text(); {
	case info == nil:
		// Any caller may write it in place, as any may replace it.
		return v.Write(volumeConfig, strings.NewReader(text), 0o666)
	case text != string(old):
		return v.Rewrite(volumeConfig, strings.NewReader(text), info)
	}
	return nil
}

// readVolumeConfig takes anything but a plain file for no file.
func readVolumeConfig(v *wiring.Volume) ([]byte, fs.FileInfo, error) {
	info, err := v.Root.Lstat(volumeConfig)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, nil
	}
	f, err := v.Root.OpenFile(volumeConfig, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	_ = f.SetReadDeadline(time.Now().Add(time.Second)) // in case it has just become a pipe
	text, err := io.ReadAll(io.LimitReader(f, userfile.MaxBytes))
	return text, info, err
}
