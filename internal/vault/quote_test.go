package vault

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"credd/internal/credential"
)

func TestQuote(t *testing.T) {
	sent := []credential.Secret{credential.NewSecret("eyJhbGciOi.c2lnbmF0dXJl"), credential.NewSecret("pin7"), {}}
	for reason, want := range map[string]string{
		"token is expired":                       "token is expired",
		"bad jwt=eyJhbGciOi.c2lnbmF0dXJl, sorry": "bad [secret] sorry",
		"signature c2lnbmF0dXJl is wrong":        "signature [secret] is wrong",
		"cut at eyJhbGci...":                     "cut at [secret]",
		`the header "pin7" is short`:             "the header [secret] is short",
		"two\n\tlines \x1b[2J\u202e \xff":        "two lines [2J \ufffd",
		strings.Repeat("é", 1000):                strings.Repeat("é", maxQuoteRunes) + "...",
	} {
		if got := Quote(reason, sent...); got != want {
			t.Errorf("%q: got %q, want %q", reason, got, want)
		}
	}
}

func TestQuoteRepeatsNoPartOfASecretHoweverItIsEscaped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9]{8}[A-Z0-9+/="]{0,60}`).Draw(t, "secret")
		escape := rapid.SampledFrom([]func(string) string{strings.Clone, strconv.Quote, url.QueryEscape}).Draw(t, "escape")
		around := rapid.StringMatching(`[a-z \n\x00\x1b]{0,500}`)
		got := Quote(around.Draw(t, "before")+escape(secret)+around.Draw(t, "after"), credential.NewSecret(secret))
		if strings.ContainsFunc(got, func(r rune) bool { return unicode.IsUpper(r) || unicode.IsDigit(r) || !unicode.IsPrint(r) }) {
			t.Errorf("got %q", got)
		}
	})
}
