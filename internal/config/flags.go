package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"credd/internal/rule"
	"credd/internal/vault"
)

// Flags are the settings that a command line can give.
type Flags struct {
	Config          string
	Rules           []string // PATTERN=PATH
	Auth, Role      string
	JWTFile, JWTEnv string
	AllowUIDs       []string
	Remember        time.Duration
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

func (f Flags) applyAuth(d *decoder, auth *vault.Auth) error {
	if method := vault.Method(strings.ToLower(f.Auth)); method != "" && method != auth.Method {
		if authKeys[method] == nil {
			return flagErrorf("--auth must be %s", authMethods)
		}
		*auth, d.authAt = vault.Auth{Method: method}, ""
	}
	for key, value := range map[string]string{"role": f.Role, "jwt_file": f.JWTFile, "jwt_env": f.JWTEnv} {
		if value != "" && !slices.Contains(authKeys[auth.Method], key) {
			return flagErrorf("--%s does not go with the auth method %s; pass --auth too", strings.ReplaceAll(key, "_", "-"), auth.Method)
		}
	}
	if f.JWTEnv != "" && !IsVariableName(f.JWTEnv) {
		return flagErrorf("--jwt-env takes a variable's name, not its value")
	}
	auth.Role = cmp.Or(f.Role, auth.Role)
	if f.JWTFile != "" || f.JWTEnv != "" {
		auth.JWTFile, auth.JWTEnv = absolute(f.JWTFile), f.JWTEnv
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
	if r.Paths = []rule.Template{d.vaultPath(expr, variables(pattern))}; d.diags.HasErrors() {
		return errors.New(d.diags[0].Summary)
	}
	return rules.Add(r)
}
