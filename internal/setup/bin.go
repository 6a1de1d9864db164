package setup

import (
	"os"
	"path/filepath"
	"slices"

	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// lastingBin returns the name by which a home should know the folder of credd's
// programs. Homebrew, Nix and stow keep them in a folder that the next upgrade
// removes, so the user's own way to them is better than the real path. The name
// that was used last time comes first, so that each shell plans the same.
func lastingBin(lastTime string) (string, error) {
	actual, err := socket.BinDir()
	if err != nil {
		return "", err
	}
	typed, _ := filepath.Abs(filepath.Dir(os.Args[0]))
	if filepath.Base(os.Args[0]) == os.Args[0] {
		typed = "" // it was found on PATH
	}
	candidates := slices.DeleteFunc([]string{lastTime, typed}, func(dir string) bool { return dir == actual })
	for _, dir := range append(candidates, filepath.SplitList(os.Getenv("PATH"))...) {
		// A folder beside a socket is that of a `credd run`, and goes with it.
		if filepath.IsAbs(dir) && samePrograms(dir, actual) &&
			!userfile.Exists(filepath.Join(dir, "..", socket.Name)) {
			return filepath.Clean(dir), nil
		}
	}
	return actual, nil
}

func samePrograms(dir, other string) bool {
	for _, name := range wiring.Programs {
		if !userfile.SameFile(filepath.Join(dir, name), filepath.Join(other, name)) {
			return false
		}
	}
	return true
}
