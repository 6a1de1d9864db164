package vault

import (
	"slices"
	"strings"
	"unicode"

	"credd/internal/credential"
)

const (
	maxQuoteRunes = 400
	// A word is blanked if it shares this many bytes in a row with a secret. So a
	// secret is also found where it has been escaped, wrapped or cut short.
	sharedBytes = 8
	// blanked stands for a byte of a secret.
	blanked = '\x00'
)

// Quote returns the reason that a server gave for refusing a login, as one short
// printable line. Each word with a part of what credd sent is blanked out.
func Quote(reason string, sent ...credential.Secret) string {
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) && r != blanked }
	words := strings.FieldsFunc(blank(reason, sent), isGap)
	for i, word := range words {
		if strings.ContainsRune(word, blanked) {
			words[i] = "[secret]"
		}
	}
	line := []rune(strings.Join(words, " "))
	if len(line) > maxQuoteRunes {
		return string(line[:maxQuoteRunes]) + "..."
	}
	return string(line)
}

func blank(text string, secrets []credential.Secret) string {
	parts := map[string]bool{}
	var sizes []int
	for _, secret := range secrets {
		whole := secret.Reveal()
		size := min(sharedBytes, len(whole))
		if !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
		for i := 0; i+size <= len(whole); i++ {
			parts[whole[i:i+size]] = true
		}
	}
	out := []byte(text)
	for _, size := range sizes {
		for i := 0; i+size <= len(text); i++ {
			if parts[text[i:i+size]] {
				clear(out[i : i+size])
			}
		}
	}
	return string(out)
}
