package failure

import "strings"

// ShellWord returns s as one word of a shell command, such as one in a hint.
func ShellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Command joins words into a shell command, and quotes only those that need it.
func Command(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:="
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = ShellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}
