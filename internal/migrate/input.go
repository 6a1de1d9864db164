package migrate

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/kubesecret"
	"credd/internal/failure"
	"credd/internal/shape"
	"credd/internal/userfile"
)

// A namespace's Secrets come to far more than one credentials file.
const maxInputBytes = 32 << 20

var errNoLogin = failure.Fault.Failf("there is no login in what stdin gave").
	WithHint("give it a credentials file, or the output of `kubectl get secret -o yaml`")

// An Input is a credentials file, or Kubernetes Secrets.
type Input struct {
	Reader io.Reader
	// Host and Client are for a Secret that does not say whom its password is for.
	Host   string
	Client credential.Client
}

// read adds the input's logins to a report, and whatever keeps others from it.
func (in Input) read(report *Report) error {
	raw, err := io.ReadAll(io.LimitReader(in.Reader, maxInputBytes+1))
	if err != nil {
		return err
	}
	if len(raw) > maxInputBytes {
		return failure.Fault.Failf("stdin is larger than the limit of 32 MiB").
			WithHint("choose fewer Secrets, by name or with --selector")
	}
	text, err := userfile.Decode(raw)
	if err != nil {
		return err
	}

	secrets, err := kubesecret.Parse(text)
	if errors.Is(err, kubesecret.ErrNotObject) {
		addFile(report, "stdin", "", raw)
		return nil
	}
	if err != nil {
		return failure.Fault.Failf("cannot read stdin: %v", err).
			WithHint("give it the output of `kubectl get secret -o yaml` as it is")
	}
	var hostless []kubesecret.Secret
	for _, secret := range secrets {
		if !addSecret(report, secret, in.Client) {
			hostless = append(hostless, secret)
		}
	}
	return in.addHostless(report, hostless)
}

// addFile adds the logins in raw, if that is a credentials file.
func addFile(report *Report, title, name string, raw []byte) {
	format := recognise(name, raw)
	if format == nil {
		return
	}
	file := &credfile.File{Path: title, Err: userfile.ErrTooLarge}
	if len(raw) <= userfile.MaxBytes {
		file = load(format, title, raw)
	}
	if file.Err != nil {
		report.Failures = append(report.Failures, unreadable(file))
	}
	report.Logins = append(report.Logins, foreignItems(file)...)
}

// addSecret adds the logins of a Secret. It returns false if one lacks a host.
func addSecret(report *Report, s kubesecret.Secret, client credential.Client) bool {
	before, failures := len(report.Logins), len(report.Failures)
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		// A password is never read as a file, whatever it looks like.
		if key != "password" && key != "url" {
			addFile(report, s.Name+"/"+key, key, []byte(s.Data[key].Reveal()))
		}
	}
	fromFiles, password := report.Logins[before:], s.Data["password"]
	if !password.IsSet() {
		if len(fromFiles) == 0 && len(report.Failures) == failures {
			login := &credfile.Login{File: s.Name, Unused: "it holds no credentials file and no password"}
			report.Logins = append(report.Logins, &Item{Login: login})
		}
		return true
	}
	hasHost := slices.ContainsFunc(fromFiles, func(item *Item) bool {
		return item.Pattern != "" && item.Credential.Password.Equal(password)
	})
	for _, use := range s.Uses() {
		hasHost = addUse(report, s, use, client) || hasHost
	}
	return hasHost
}

// addUse is addPassword for a host that the Secret itself names.
func addUse(report *Report, s kubesecret.Secret, use kubesecret.Use, client credential.Client) bool {
	switch {
	case use.IsChartRepository:
		login := &credfile.Login{File: s.Name, Unfit: "it is for a Helm repository, where helm asks no helper"}
		report.Logins = append(report.Logins, &Item{Login: login})
		return true
	case use.Client == credential.Docker:
		// helm, oras and docker tell a helper only the host, so no rule with a path would match.
		use.URL = credential.ParseAddress(strings.TrimSpace(use.URL)).Bare().Host
	}
	return addPassword(report, s, cmp.Or(use.Client, client), use.URL)
}

func (in Input) addHostless(report *Report, secrets []kubesecret.Secret) error {
	switch {
	case in.Host == "":
	case len(secrets) != 1:
		return failure.Fault.
			Failf("--host is for one Secret that has a password and names no host, and there are %d", len(secrets)).
			WithHint("import each such Secret by itself, and the others without --host")
	case !addPassword(report, secrets[0], in.Client, in.Host):
		return failure.Fault.Failf("--host is not a host's name or URL").
			WithHint("give it as in `--host gitlab.example.com`")
	default:
		return nil
	}
	for _, s := range secrets {
		report.Failures = append(report.Failures,
			failure.Fault.Failf("the Secret %q has a password, but names no host", s.Name).
				WithHint("import it by itself with `--host HOST`, "+
					"and `--client docker` or `tofu` unless it is git's"))
	}
	return nil
}

// addPassword adds the login of a Secret that has a username and a password. It
// returns false, and adds nothing, if no rule could match the URL.
func addPassword(report *Report, s kubesecret.Secret, client credential.Client, url string) bool {
	value := func(key string) string { return credential.TrimLineEnd(s.Data[key].Reveal()) }
	login := &credfile.Login{Client: cmp.Or(client, credential.Git), File: s.Name}
	login.Credential.Password = credential.NewSecret(value("password"))
	traits := login.Client.Traits()
	if traits.HasUsername {
		login.Credential.Username = cmp.Or(value("username"), shape.DefaultUsername)
	}

	address := credential.ParseAddress(strings.TrimSpace(url)).Bare()
	target, err := credential.NewTarget(login.Client, address.Scheme, address.Host, address.Path)
	if err != nil {
		return false
	}
	login.Pattern = target.Pattern()
	login.URL = login.Pattern
	report.Logins = append(report.Logins, &Item{Login: login, standing: standing{foreign: true}})
	return true
}
