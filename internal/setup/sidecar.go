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

// SidecarOptions say where and how to install a sidecar.
type SidecarOptions struct {
	Dir      string
	Writable string // the volume for what callers write; empty for Dir
	GitScope GitScope
}

// OpenSidecar makes the folders of a sidecar install, and copies the programs in from bin.
func OpenSidecar(o SidecarOptions, bin string) (*Sidecar, error) {
	volume, err := openVolume(o.Dir)
	if err != nil {
		return nil, cannotInstall(o.Dir, err)
	}
	volume.GitByPath = o.GitScope == PathOnly
	if o.Writable != "" {
		if volume.Writable, err = openVolume(o.Writable); err != nil {
			return nil, cannotInstall(o.Writable, err)
		}
	}
	s := &Sidecar{*volume}
	if err := s.install(bin); err != nil {
		return nil, cannotInstall(o.Dir, err)
	}
	return s, nil
}

// Socket returns where the installed helpers look for the daemon.
func (s *Sidecar) Socket() socket.Path { return socket.InSidecar(s.volume.Dir) }

// openVolume returns a volume that stays open for as long as the process runs.
func openVolume(dir string) (*wiring.Volume, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !userfile.Exists(dir) {
		// The umask must not shut the callers out. A volume keeps the mode it has.
		if err := cmp.Or(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(dir)
	return &wiring.Volume{Dir: dir, Root: root}, err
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
