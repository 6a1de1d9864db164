package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"credd/internal/auth"
	"credd/internal/rule"
)

// Flags are the settings that a command line can give.
type Flags struct {
	Config                 string
	Rules                  []string // PATTERN=PATH
	Auth, Role             string
	Mount, Audience        string
	JWTFile, JWTEnv        string
	RoleIDEnv, SecretIDEnv string
	AllowUIDs              []string
	Remember               time.Duration
	// UsesVault is set by a flag that needs the default Vault with no rule, such as --secret.
	UsesVault bool
}

// NamesLogin reports whether a flag says how to log in, or as whom.
func (f Flags) NamesLogin() bool {
	return f.Auth+f.Role+f.Mount+f.Audience+f.JWTFile+f.JWTEnv+f.RoleIDEnv+f.SecretIDEnv != ""
}

// A FlagError is a mistake on the command line rather than in the file.
type FlagError string

func (e FlagError) Error() string { return string(e) }

func flagErrorf(format string, args ...any) error { return FlagError(fmt.Sprintf(format, args...)) }

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// IsVariableName reports whether a shell could set an environment variable of this name.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

func (f Flags) apply(d *decoder, c *Config) error {
	for i, text := range f.Rules {
		// By number, since a mistyped one may be a URL with a token in it.
		if err := d.flagRule(c.Rules, text, fmt.Sprintf("--rule #%d", i+1)); err != nil {
			return flagErrorf("--rule #%d: %v", i+1, err)
		}
	}
	for _, uid := range f.AllowUIDs {
		if err := addUID(&c.AllowUIDs, uid); err != nil {
			return flagErrorf("--allow-uid: %v", err)
		}
	}
	if f.Remember < 0 {
		return flagErrorf("--remember must not be negative")
	}
	if f.Remember > 0 {
		c.Remember = f.Remember
	}
	return f.applyAuth(d, &c.Vault.Auth)
}

func (f Flags) applyAuth(d *decoder, s *auth.Settings) error {
	if f.Auth != "" && !strings.EqualFold(f.Auth, s.Method) {
		method, known := auth.Lookup(f.Auth)
		if !known {
			return flagErrorf("--auth must be %s", methodNames())
		}
		*s = auth.Settings{Method: method.Name}
		delete(d.authAt, "")
	}
	if f.JWTFile != "" && f.JWTEnv != "" {
		return flagErrorf("pass only one of --jwt-file and --jwt-env")
	}
	var mount string
	if f.Mount != "" {
		path, err := rule.Literal(f.Mount).AsPath()
		if err != nil {
			return flagErrorf("--mount is not a Vault path: %v", err)
		}
		mount = mountName(path)
	}
	for _, flag := range []struct {
		key, value string
		replaces   []string // the keys that give the same thing another way
	}{
		{"role", f.Role, nil}, {"mount", mount, nil}, {"audience", f.Audience, nil},
		{"jwt_file", absolute(f.JWTFile), []string{"jwt_env"}}, {"jwt_env", f.JWTEnv, []string{"jwt_file"}},
		{"role_id_env", f.RoleIDEnv, []string{"role_id", "role_id_file"}},
		{"secret_id_env", f.SecretIDEnv, []string{"secret_id_file"}},
	} {
		name := "--" + strings.ReplaceAll(flag.key, "_", "-")
		switch {
		case flag.value == "":
			continue
		case strings.HasSuffix(flag.key, "_env") && !IsVariableName(flag.value):
			return flagErrorf("%s takes a variable's name, not its value", name)
		case !s.Describe().Has(flag.key):
			return flagErrorf("%s does not go with the auth method %s; pass --auth too", name, s.Method)
		}
		for _, key := range flag.replaces {
			*s = s.With(key, "")
		}
		*s = s.With(flag.key, flag.value)
	}
	return nil
}

// absolute anchors a path from a flag or a variable to where credd started.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}

func (d *decoder) flagRule(rules *rule.Set, text, source string) error {
	patternText, pathText, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("expected PATTERN=VAULT/PATH, as in gitlab.example.com=secret/ci/gitlab")
	}
	pattern, err := rule.ParsePattern(patternText)
	if err != nil {
		return err
	}
	expr, diags := hclsyntax.ParseTemplate([]byte(pathText), source, hcl.InitialPos)
	if diags.HasErrors() {
		return errors.New("the path has a ${ that is not well formed")
	}
	r := d.newRule(source, pattern)
	r.Paths = []rule.Template{d.vaultPath(expr, variables(pattern))}
	if d.diags.HasErrors() {
		return errors.New(d.diags[0].Summary)
	}
	return rules.Add(r)
}
