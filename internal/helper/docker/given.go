package docker

import (
	"errors"
	"fmt"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/userfile"
)

// NoteLogins notes the logins in docker's files. The function that it returns takes back
// each that has been written since with one of the given passwords, and puts in its
// place the one that it replaced.
func NoteLogins(home string, given credential.Secrets) (takeBack func() error) {
	before := map[fileStore][]dockerconfig.Entry{}
	for _, path := range []string{ConfigFile(home), LoginsFile(OwnConfigFile(home))} {
		// docker stores nothing in a file that it cannot read.
		if logins, err := fileStore(path).logins(); err == nil {
			before[fileStore(path)] = logins
		}
	}
	return func() (failed error) {
		for f, logins := range before {
			if err := f.takeBack(logins, given); err != nil {
				failed = errors.Join(failed, fmt.Errorf("a docker login with a secret from Vault may still be in %s: %w", f, err))
			}
		}
		return failed
	}
}

func (f fileStore) takeBack(before []dockerconfig.Entry, given credential.Secrets) error {
	now, err := f.logins()
	for _, l := range now {
		i := slices.IndexFunc(before, func(old dockerconfig.Entry) bool { return old.Server == l.Server })
		if !given.Has(l.Credential.Password) || i >= 0 && before[i].Credential.Password.Equal(l.Credential.Password) {
			continue
		}
		err = errors.Join(err, userfile.EditJSON(string(f), func(doc userfile.JSON) {
			if i >= 0 {
				PutLogin(doc, l.Server, before[i].Credential)
			} else {
				doc.MakeChild("auths").Unset(l.Server)
			}
		}))
	}
	return err
}
