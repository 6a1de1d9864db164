package aws

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"

	"github.com/google/shlex"

	"credd/internal/credential"
	"credd/internal/failure"
)

// The flags with which the copy of a config file leads `credd aws` back to the original.
const (
	// StoredFlag names the file, and by itself asks for ConfigFile.StoredKeys.
	StoredFlag = "stored-in"
	// ProcessFlag asks for ConfigFile.ExecProcess.
	ProcessFlag = "process-under"
)

// The SDK for Go gives a process's line to a shell, and the CLI only splits it into
// words. So a password with a $ in it suits just one of them. This word arrives
// unchanged if there was no shell.
const (
	noShell    = "$0"
	shellProbe = "--" + ProcessFlag + "=" + noShell
)

// StoredKeys returns the keys that are written in one of the file's profiles.
func (f ConfigFile) StoredKeys(name string) (credential.Credential, error) {
	config, err := readSections(string(f))
	if err != nil {
		return credential.Credential{}, err
	}
	profile := config.find(profileHeader(name))
	if !profile.hasKeys() {
		return credential.Credential{}, f.lacks("keys", name)
	}
	return credential.Credential{
		Username:     profile.get(accessKey),
		Password:     credential.NewSecret(profile.get(secretKey)),
		SessionToken: credential.NewSecret(cmp.Or(profile.get(sessionToken), profile.get(securityToken))),
	}, nil
}

// ExecProcess replaces this program by the process of one of the file's profiles,
// started as the client would have. under is the value of ProcessFlag.
func (f ConfigFile) ExecProcess(name, under string) error {
	config, err := readSections(string(f))
	if err != nil {
		return err
	}
	line := config.find(profileHeader(name)).last(process).commandLine()
	if line == "" {
		return f.lacks(process, name)
	}
	cannotRun := failure.Fault.Failf("cannot run the %s of the profile %q in %s", process, name, f).
		WithHint("check its quotes, and that its program exists")
	argv := []string{"sh", "-c", unquote(line)}
	if under == noShell {
		argv, err = shlex.Split(line)
	}
	if err != nil || len(argv) == 0 {
		return cannotRun
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return cannotRun
	}
	// A login tool looks itself up in the config, and needs what the copy leaves out.
	err = os.Setenv(configVariable, string(f))
	if err != nil {
		return err
	}
	_ = syscall.Exec(path, argv, os.Environ()) // It returns only if it fails.
	return cannotRun
}

func (f ConfigFile) lacks(what, profile string) error {
	return failure.Absent.Failf("%s has no %s for the profile %q", f, what, profile).
		WithHint("start `credd run` again if the file has changed")
}
