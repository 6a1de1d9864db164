package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile/netrc"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/userfile"
)

// A NetrcHost is one --netrc.
type NetrcHost struct {
	Address credential.Address // as typed
	Target  credential.Target
}

func parseNetrcHost(flag string) (NetrcHost, error) {
	address := control.TypedAddress(flag)
	target, err := credential.NewTarget(credential.Git, address.Scheme, address.Host, "")
	if err != nil || strings.Trim(address.Path, "/") != "" {
		return NetrcHost{}, config.FlagError("--netrc takes HOST or HOST:PORT, with no path")
	}
	return NetrcHost{credential.Address{Scheme: address.Scheme, Host: address.Host}, target}, nil
}

// machines returns the names by which clients look for the host. pip and curl leave
// out the port. tofu and Go do not, and take the host as the URL spells it.
func (h NetrcHost) machines() []string {
	machines := []string{strings.Trim(h.Target.Name, "[]"), h.Target.Host()}
	if netrc.IsPlain(h.Address.Host) {
		machines = append(machines, h.Address.Host)
	}
	return machines
}

// addNetrc gives the command a file with the hosts' logins, and then the user's own for
// other machines. No machine is in both, since some clients take the first and some the last.
func (r *resolver) addNetrc(ctx context.Context, hosts []NetrcHost) error {
	var lines netrc.Lines
	for _, host := range hosts {
		flag := "--netrc " + host.Target.Origin()
		found, err := r.loginFor(ctx, host.Address, flag)
		if err == nil {
			err = checkOneRule(found.from, host)
		}
		if err == nil {
			err = host.addTo(&lines, found.Credential)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	home, _ := os.UserHomeDir() // without one there is no such file
	own, err := ownEntries(netrc.Path(home), lines.Has, r.warn)
	if err != nil {
		return err
	}
	path, stop, err := startHolder(credential.NewSecret(lines.Text().Reveal() + own.Reveal()))
	if err != nil {
		return failure.Fault.Failf("--netrc: cannot keep the file in memory: %v", err).
			WithHint("it needs memfd_create, and this process's own /proc")
	}
	r.env = append(r.env, netrc.Variable+"="+path, netrc.OwnVariable+"="+netrc.OwnPath(home))
	r.stopHolder = stop
	return nil
}

func (h NetrcHost) addTo(lines *netrc.Lines, login credential.Credential) error {
	for _, machine := range h.machines() {
		line, err := netrc.FormatPlain(machine, login)
		if err != nil {
			return failure.Fault.Failf("%v", err).
				WithHint("correct the secret or the rule's `username`, or give the login with --env")
		}
		if err := lines.Add(machine, line); err != nil {
			return err
		}
	}
	return nil
}

// ownEntries returns the entries of the user's file, less those that are replaced.
func ownEntries(path string, isReplaced func(netrc.Entry) bool, warn func(...error)) (credential.Secret, error) {
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return credential.Secret{}, nil
	}
	var entries []netrc.Entry
	if err == nil {
		err = userfile.CheckLineEnds(text)
	}
	if err == nil {
		entries, err = netrc.ParseStrictly(text)
	}
	if i := slices.IndexFunc(entries, func(e netrc.Entry) bool { return e.Doubt != "" }); i >= 0 {
		err = errors.New(entries[i].Doubt)
	}
	if err != nil {
		return credential.Secret{}, failure.Fault.Failf("--netrc: cannot add your own entries from %s: %v", path, err).
			WithHint("correct that file, or leave it out with NETRC=%s", os.DevNull)
	}
	entries = slices.DeleteFunc(entries, isReplaced)
	for _, e := range entries {
		if strings.ContainsAny(e.Credential.Username+e.Credential.Password.Reveal(), " \t") {
			warn(failure.Fault.Failf("warning: tofu cannot read a netrc with a space in a value, as at %s:%d", path, e.Line).
				WithHint("for tofu, leave your own file out with NETRC=%s", os.DevNull))
		}
	}
	return credential.NewSecret(string(netrc.Only(text, entries))), nil
}

// checkOneRule fails if git would get another rule's login for some URL of the host's
// name. A git that reads NETRC sends that login first, to every port and path.
func checkOneRule(daemon control.Client, host NetrcHost) error {
	explained, err := daemon.Explain("", host.Address)
	if err != nil {
		return err
	}
	for _, near := range explained.Near {
		pattern, err := rule.ParsePattern(near.Pattern)
		if err != nil {
			return err
		}
		// Only a rule that wins somewhere counts, which a wider one may not.
		there := credential.Target{Name: host.Target.Name, Port: pattern.Port}
		if pattern.Labels == nil {
			there.Port = host.Target.Port
		}
		address := credential.ParseAddress(pattern.URL("any"))
		address.Host = there.Host()
		forGit, err := daemon.Explain(credential.Git, address)
		if err != nil {
			return err
		}
		if second := forGit.Rule; second != nil && second.Source == near.Source && second.Pattern == near.Pattern {
			return failure.Fault.Failf("git has a second rule for this host (%s, at %s), and would send the netrc's login in its place",
				near.Pattern, near.Source).
				WithHint("give this command a config without that rule, or take git out of its `clients`")
		}
	}
	return nil
}
