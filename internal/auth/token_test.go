package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/vault"
)

func TestTheTokenFileBelongsToTheVaultInVaultAddr(t *testing.T) {
	const ours, other = "https://ours.test", "https://other.test"
	// Each step is a `vault login`, a caller's VAULT_ADDR, a new session, or the token that is wanted.
	for name, c := range map[string]struct{ shell, steps string }{
		"no shell says":                  {"", "caller= want=first login=second want=second"},
		"credd's shell is elsewhere":     {other, "want= caller=" + ours + " want="},
		"a login elsewhere":              {"", "want=first login=theirs caller=" + other + " want=first caller= want=first"},
		"a first caller from elsewhere":  {"", "caller=" + other + " want= caller=" + ours + " want=first"},
		"a command that looks elsewhere": {ours, "caller=" + other + " want=first"},
		"a login here after one there":   {"", "want=first login=theirs caller=" + other + " login=second want=second"},
		"a new session does not forget":  {ours, "want=first login=theirs caller=" + other + " restart want="},
		"nor keep what it never sent":    {ours, "login=theirs want=theirs restart caller=" + other + " want="},
		"a logout":                       {"", "want=first caller=" + other + " login= want="},
	} {
		home := t.TempDir()
		login := func(token string) {
			if err := os.WriteFile(filepath.Join(home, ".vault-token"), []byte(token), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		login("first")
		place := Place{
			Address: ours, IsAt: func(address string) bool { return address == ours },
			Env: Env{"HOME": credential.NewSecret(home), "VAULT_ADDR": credential.NewSecret(c.shell)},
		}
		source := newShellToken(place)
		for i, step := range strings.Fields(c.steps) {
			switch verb, value, _ := strings.Cut(step, "="); verb {
			case "login":
				login(value)
			case "caller":
				source.NoteCaller(value)
			case "restart":
				old := vault.Auth{Given: source}
				source = newShellToken(place)
				source.TakeOverFrom(old)
			case "want":
				if got, err := source.Token(t.Context()); got.Reveal() != value || (err == nil) != (value != "") {
					t.Errorf("%s, step %d: got %q and %v, want %q", name, i+1, got.Reveal(), err, value)
				}
			}
		}
	}
}

func TestOnlyAHelperThatKeysOnTheAddressIsBelievedFromAnotherVaultsShell(t *testing.T) {
	const ours, other = "https://ours.test", "https://other.test"
	for script, want := range map[string]string{
		`echo "for-$VAULT_ADDR"`:                           "for-" + ours,
		`[ "$VAULT_ADDR" = ` + ours + ` ] && echo the-one`: "the-one",
		`echo for-any-vault`:                               "",
	} {
		helper := writeTemp(t, "#!/bin/sh\n"+script+"\n")
		if err := os.Chmod(helper, 0o700); err != nil {
			t.Fatal(err)
		}
		for _, shell := range []string{other, ""} {
			source := newShellToken(Place{Address: ours, IsAt: func(address string) bool { return address == ours }, Env: Env{
				"VAULT_ADDR":        credential.NewSecret(shell),
				"VAULT_CONFIG_PATH": credential.NewSecret(writeTemp(t, `token_helper = "`+helper+`"`)),
			}})
			source.NoteCaller(other)
			for range 2 {
				if got, err := source.Token(t.Context()); got.Reveal() != want || (err == nil) != (want != "") {
					t.Errorf("%s, started with %q: got %q and %v", script, shell, got.Reveal(), err)
				}
			}
		}
	}
}
