package setup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A Sidecar is an install in a volume that other containers share.
type Sidecar struct{ volume wiring.Volume }

// A GitScope says how much of a host a git rule with a path takes over.
type GitScope string

// The scopes.
const (
	WholeHost GitScope = "host" // no other helper sees that host's passwords
	PathOnly  GitScope = "path" // git's other helpers keep the rest of the host
)

// OpenSidecar makes the folders of a sidecar install in dir, which must be
// absolute, and copies the programs in from bin.
func OpenSidecar(dir, bin string, scope GitScope) (*Sidecar, error) {
	if !userfile.Exists(dir) {
		// The umask must not shut the callers out. A volume keeps the mode it has.
		if err := cmp.Or(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return nil, cannotInstall(dir, err)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, cannotInstall(dir, err)
	}
	s := &Sidecar{wiring.Volume{Dir: dir, Root: root, GitByPath: scope == PathOnly}}
	if err := s.install(bin); err != nil {
		return nil, cannotInstall(dir, errors.Join(err, root.Close()))
	}
	return s, nil
}

func cannotInstall(dir string, err error) error {
	fault := failure.Fault.Failf("cannot install into %s: %v", dir, err)
	if errors.Is(err, wiring.ErrForeignFolder) {
		return fault.WithHint("put credd first in initContainers: the kubelet makes such a folder " +
			"for a container that mounts it before credd has run")
	}
	return fault.WithHint("mount an empty volume there that uid %d may write", os.Geteuid())
}

func (s *Sidecar) install(bin string) error {
	for _, name := range []string{"bin", "run"} {
		if err := s.volume.Mkdir(name, 0o755); err != nil {
			return err
		}
	}
	for _, name := range wiring.Programs {
		program, err := os.Open(filepath.Join(bin, name))
		if err != nil {
			return err
		}
		if err := errors.Join(s.volume.Write("bin/"+name, program, 0o755), program.Close()); err != nil {
			return err
		}
	}
	return s.volume.Write("run/"+socket.SidecarMarker, strings.NewReader(""), 0o644)
}

// Wire writes each tool's files for n. The notes are for what a caller has spoiled.
func (s *Sidecar) Wire(n wiring.Needs) (wiring.Notes, error) {
	volume := s.volume // a copy, so that the notes are this call's alone
	var err error
	for _, program := range tool.All {
		err = errors.Join(err, program.WireVolume(&volume, n))
	}
	if err != nil {
		err = cannotInstall(volume.Dir, err)
	}
	return volume.Notes, err
}
