package failure

import "strings"

// ShellWord returns s as one word of a shell command, such as one in a hint.
func ShellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
