package tofu

import (
	"cmp"
	"os"
	"path/filepath"

	"credd/internal/credential"
	"credd/internal/credfile/netrc"
	"credd/internal/userfile"
)

// ArchiveLogin returns the login that is sent for an https source, and the file that
// has it, or "" if there is none. No helper is asked, and host includes any port.
func ArchiveLogin(home, host string) (_ credential.Credential, file string) {
	file = cmp.Or(os.Getenv("NETRC"), filepath.Join(home, ".netrc"))
	text, _ := userfile.Read(file) // most people have none
	entries, _ := netrc.Parse(text)
	for _, entry := range entries {
		if entry.Default || entry.Machine == host {
			return entry.Credential, file
		}
	}
	return credential.Credential{}, ""
}
