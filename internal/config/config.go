// Package config turns the HCL file, the flags and the environment into
// settings and rules.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"credd/internal/auth"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/userfile"
)

const systemFile = "/etc/credd/credd.hcl"

// ErrNone is wrapped by the error of a Source with no file and no rule.
var ErrNone = errors.New("there is no config file")

// A Config is complete and valid, and is never modified.
type Config struct {
	File     string   // empty if flags said everything
	Includes []string // the files that File's `include` led to
	// Digest differs between configs whose files differ.
	Digest [sha256.Size]byte

	Vault Vault   // the default
	Named []Vault // the others

	Rules *rule.Set
	// An ssh_key that Vault signs has Params. A stored one has none, and its
	// Shape.Password may name its field.
	SSHKeys     []*rule.Rule
	AWSProfiles []*rule.Rule

	TTL       time.Duration // of the cache block
	Remember  time.Duration // zero for off
	AllowUIDs rule.UIDs     // besides the daemon's own and root
	Warnings  []string

	env        Env
	heeded     []string // the variables that agree with the default Vault
	usedByFlag bool     // the default Vault
	hasInclude bool     // even one that matches nothing
}

// A Source is where a config comes from. It can be loaded again and again.
type Source struct {
	File  string // absolute, or empty for none
	Flags Flags
	Env   Env
	// JWT, if set, is what the default Vault's jwt or kubernetes login sends.
	JWT credential.Secret
	// NoLogin is for a command that does not log in with the config, and so
	// needs no JWT to be named.
	NoLogin bool
}

// Env is a copy of the environment from when credd started.
type Env = auth.Env

// NewEnv copies a list such as os.Environ's.
func NewEnv(environ []string) Env {
	env := Env{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = credential.NewSecret(value)
	}
	return env
}

// Locate picks the config file: the one named, or the first default that exists.
func Locate(flags Flags, env Env) Source {
	s := Source{File: flags.Config, Flags: flags, Env: env}
	if s.File == "" {
		s.File = env.Get("CREDD_CONFIG")
	}
	for _, candidate := range []string{socket.UserConfig(), socket.WiredConfig(), systemFile} {
		if _, err := os.Lstat(candidate); s.File == "" && err == nil {
			s.File = candidate
		}
	}
	s.File = absolute(s.File)
	return s
}

// Read returns the text of the file, or nothing if there is no file.
func (s Source) Read() ([]byte, error) {
	if s.File == "" {
		if len(s.Flags.Rules) > 0 || s.Flags.Remember > 0 || s.Flags.UsesVault {
			return nil, nil
		}
		where := failure.Fault.Failf(" at %s or %s", socket.UserConfig(), systemFile).
			WithHint("run `credd setup --rule HOST=VAULT/PATH`, or pass --config or --rule")
		return nil, fmt.Errorf("%w%w", ErrNone, where)
	}
	text, err := userfile.Read(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Fault.Failf("the config file %s does not exist", s.File).
			WithHint("check --config and CREDD_CONFIG")
	}
	return text, err
}

// Load reads and parses the config.
func (s Source) Load() (*Config, error) {
	text, err := s.Read()
	if err != nil {
		return nil, err
	}
	return s.Parse(text)
}

// Parse makes a config from the file's text and the files that it includes.
// Flags beat the files, and the environment fills in what both leave out.
func (s Source) Parse(text []byte) (*Config, error) {
	d := &decoder{env: s.Env, ttl: time.Minute, staleIfError: time.Hour}
	c := &Config{File: s.File, Rules: new(rule.Set), env: s.Env, usedByFlag: s.Flags.UsesVault}
	own, included, err := d.files(s.File, text, c)
	if err != nil {
		return nil, err
	}
	c.Vault.Auth.Method = defaultMethod
	d.settings(own, included, c)
	c.TTL = d.ttl
	ownRules, includedRules := d.rules(own), d.rules(included)
	if d.diags.HasErrors() {
		return nil, describe(d.diags)
	}
	if err := s.Flags.apply(d, c); err != nil {
		return nil, err
	}
	if err := c.addRules(ownRules, includedRules); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.fillFromEnv(&c.Vault), c.fillFromShell(&c.Vault)); err != nil {
		return nil, err
	}
	c.Vault.Auth.JWT = s.JWT
	if err := c.completeVaults(d, s.NoLogin); err != nil {
		return nil, err
	}
	for _, r := range c.Reads() {
		r.ID = fmt.Sprint(r.Pattern.URL("*"), " ", r.Name, " ", r.Vault, r.Paths)
	}
	c.warn()
	return c, nil
}

// addRules adds the rules of the files to those of the flags. A flag takes a
// whole pattern from the files. The including file takes from an included rule
// just the clients that its own rule for that pattern has.
func (c *Config) addRules(own, included []*rule.Rule) error {
	flagged := rule.ByPattern(c.Rules.All())
	winners := rule.ByPattern(own)
	for _, r := range included {
		for _, winner := range winners[r.Pattern.URL("*")] {
			r.Clients = slices.DeleteFunc(slices.Clone(r.Clients), func(client credential.Client) bool {
				return slices.Contains(winner.Clients, client) && winner.UIDs.Overlaps(r.UIDs)
			})
		}
	}
	for _, r := range slices.Concat(own, included) {
		if len(r.Clients) == 0 || flagged[r.Pattern.URL("*")] != nil {
			continue
		}
		if err := c.Rules.Add(r); err != nil {
			return failure.Fault.Failf("%s: the rule for %s is ambiguous: %v", r.Source, r.Pattern.Text, err).
				WithHint("merge them, or tell them apart by `clients` or `allow_uids`")
		}
	}
	return nil
}

// Reads returns the rules, SSH keys and AWS profiles: everything that reads from a Vault.
func (c *Config) Reads() []*rule.Rule { return slices.Concat(c.Rules.All(), c.SSHKeys, c.AWSProfiles) }

// UsesVault reports whether anything in the config reads from the default Vault.
func (c *Config) UsesVault() bool { return c.Uses("") }

// Uses reports whether anything in the config reads from the Vault of this name.
func (c *Config) Uses(vault string) bool {
	readsIt := func(r *rule.Rule) bool { return r.Vault == vault }
	return vault == "" && c.usedByFlag || slices.ContainsFunc(c.Reads(), readsIt)
}

func (c *Config) warn() {
	warnf := func(format string, args ...any) { c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...)) }
	switch {
	case len(c.Reads()) == 0 && c.Remember == 0 && !c.usedByFlag:
		warnf("the config has no rule, so nothing will be answered")
	case c.UsesVault() && c.Vault.Address == "":
		warnf("no Vault address is set: set address in the vault block, or VAULT_ADDR")
	}
	for _, r := range c.Rules.All() {
		c.Warnings = append(c.Warnings, r.Warnings()...)
	}
	for _, r := range c.Reads() {
		for _, uid := range r.UIDs.List {
			if !c.AllowUIDs.Has(uid) && !(socket.Peer{UID: uid}).IsOwner() {
				warnf("%s: uid %d cannot reach this rule unless the socket block allows it too", r.Source, uid)
			}
		}
	}
}
