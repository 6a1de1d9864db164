package credential

import (
	"crypto/subtle"
	"fmt"
	"io"
	"slices"
	"strings"
)

const redacted = "[secret]"

// A Secret is text that must not be printed, logged or marshalled. The zero
// Secret is unset, which differs from one that holds the empty string.
type Secret struct {
	_ [0]func() // == would compare addresses, so forbid it
	// A pointer, because fmt prints unexported fields without asking them.
	text *string
}

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{text: &text} }

// Reveal returns the text. Call it only to parse a secret or to hand it over.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// IsSet reports whether s came from NewSecret.
func (s Secret) IsSet() bool { return s.text != nil }

// Len returns the length of the text in bytes.
func (s Secret) Len() int { return len(s.Reveal()) }

// Equal reports whether both are unset or both hold the same text.
func (s Secret) Equal(t Secret) bool {
	return s.IsSet() == t.IsSet() && subtle.ConstantTimeCompare([]byte(s.Reveal()), []byte(t.Reveal())) == 1
}

// Format prints a placeholder for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText gives encoding/json and log/slog the same placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Secrets are a set of them.
type Secrets []Secret

// Has reports whether s is one of them, but for space at either end, which a shell or
// --password-stdin takes off.
func (all Secrets) Has(s Secret) bool {
	trimmed := func(s Secret) Secret { return NewSecret(strings.TrimSpace(s.Reveal())) }
	return slices.ContainsFunc(all, func(one Secret) bool { return trimmed(one).Equal(trimmed(s)) })
}
