package aws

import (
	"os"
	"path/filepath"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/tool/checklist"
)

const checkName = "aws"

// Check finds each profile in the file that this process's clients would read, and
// looks for what they would use in its place.
func (Tool) Check(e *checklist.Exam) {
	if len(e.Needs.AWSProfiles) == 0 {
		return
	}
	path := userConfig(e.Home)
	config, err := readSections(string(path))
	if err != nil {
		e.AddError(checkName, err)
		return
	}
	for _, profile := range e.Needs.AWSProfiles {
		callers := config.callersOf(profile.Name)
		if len(callers) == 0 {
			fix := e.WireWith(configVariable + "=" + filepath.Join(e.Sidecar, volumeConfig))
			if e.Sidecar == "" {
				fix = "add the lines that `credd setup` prints to " + string(path)
			}
			e.Add(checkName, checklist.Fail, fix, "no profile in %s runs `credd aws %s`", path, profile.Name)
		}
		for _, s := range callers {
			checkCaller(e, path, s)
		}
	}
	e.Pass(checkName, "%s has credd's profiles", path)
	for _, err := range variablesThatWin() {
		fix := failure.From(err).Hint
		if !servesProfiles(e) {
			fix = "keep it until credd's profiles work"
		}
		e.Add(checkName, checklist.Warn, fix, "%v", err)
	}
}

func servesProfiles(e *checklist.Exam) bool {
	for _, profile := range e.Needs.AWSProfiles {
		if _, err := e.Daemon.Probe(credential.AWS, profile.Name); err != nil {
			return false
		}
	}
	return true
}

func checkCaller(e *checklist.Exam, path ConfigFile, s *section) {
	key, found := s.otherSource()
	if found {
		e.Add(checkName, checklist.Fail, "move that source of keys to a profile of another name",
			"%s in [%s] of %s wins over credd", key, s.header, path)
	}
	for _, err := range storedKeysThatWin(e.Home, s.profileName()) {
		e.AddError(checkName, err)
	}
}

// variablesThatWin reports the variables that AWS's clients prefer to a profile,
// even to the one in AWS_PROFILE.
func variablesThatWin() (found []error) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
		if os.Getenv(name) != "" {
			found = append(found, failure.Fault.
				Failf("%s is set, and wins over credd's AWS profiles unless the client is given "+
					"one by --profile or `profile =`", name).
				WithHint("unset %s", name))
		}
	}
	return found
}

// storedKeysThatWin reports keys of this profile in ~/.aws/credentials.
func storedKeysThatWin(home, name string) []error {
	path := userFile("AWS_SHARED_CREDENTIALS_FILE", home, "credentials")
	stored, _ := readSections(path) // No client gets keys from a file that cannot be read.
	if !stored.find(name).hasKeys() {
		return nil
	}
	return []error{failure.Fault.Failf("the keys of [%s] in %s win over credd's profile", name, path).
		WithHint("rename that section, or the aws_profile")}
}
