package shape

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

// A Field names a value in a secret's data, from the outermost name inwards.
type Field []string

func (f Field) String() string { return strings.Join(f, ".") }

// raw returns the field's JSON.
func (f Field) raw(data credential.Fields) (string, error) {
	value := data[f[0]]
	for _, name := range f[1:] {
		value = jsondoc.Split(value)[name]
	}
	if !value.IsSet() || value.Reveal() == "null" {
		return "", failure.Fault.Failf("there is no field %q; %s", f, listFields(data)).
			WithHint("add the field, or correct its name in the rule")
	}
	return value.Reveal(), nil
}

// Text returns the field as a person meant it: a number keeps its digits, and
// what an editor adds to a file of one line is dropped.
func (f Field) Text(data credential.Fields) (credential.Secret, error) {
	text, err := f.raw(data)
	if err != nil {
		return credential.Secret{}, err
	}
	switch text[0] {
	case '{', '[':
		return credential.Secret{}, failure.Fault.Failf("the field %q holds an object or a list, not text", f).
			WithHint("store it as a string, or name a value inside it, as in `data.NAME.INNER`")
	case '"':
		text = unquote(text)
	}
	return credential.NewSecret(credential.TrimLineEnd(text)), nil
}

// unquote decodes a JSON string, less any byte order mark.
func unquote(raw string) string {
	text := raw[1 : len(raw)-1]
	// Most have nothing to decode, and so every caller shares the cache's copy.
	if strings.Contains(text, `\`) || !utf8.ValidString(text) {
		var decoded string
		_ = json.Unmarshal([]byte(raw), &decoded) // it came out of a JSON decoder
		text = decoded
	}
	return strings.TrimPrefix(text, "\ufeff")
}

// Time returns the moment that the field names: RFC 3339, seconds since the
// epoch, or a smaller number of seconds from now.
func (f Field) Time(data credential.Fields, now time.Time) (time.Time, error) {
	text, err := f.Text(data)
	if err != nil {
		return time.Time{}, err
	}
	if t, err := time.Parse(time.RFC3339, text.Reveal()); err == nil {
		return t, nil
	}
	const firstEpoch, lastEpoch = 1e9, 1e11 // the years 2001 and 5138
	switch seconds, _ := strconv.ParseFloat(text.Reveal(), 64); {
	case seconds > 0 && seconds < firstEpoch:
		return now.Add(time.Duration(seconds * float64(time.Second))), nil
	case seconds >= firstEpoch && seconds < lastEpoch:
		return time.Unix(int64(seconds), 0), nil
	}
	return time.Time{}, failure.Fault.Failf("the field %q is not an RFC 3339 time or a number of seconds", f).
		WithHint("correct `expires` in the rule")
}

// named returns the fields that have one of these names in any letter case,
// in the order of names.
func named(data credential.Fields, names ...string) []Field {
	var fields []Field
	for _, want := range names {
		start := len(fields)
		for name, value := range data {
			if strings.EqualFold(name, want) && value.Reveal() != "null" {
				fields = append(fields, Field{name})
			}
		}
		slices.SortFunc(fields[start:], slices.Compare)
	}
	return fields
}

// firstNamed is named, for the first of the names that any field has.
func firstNamed(data credential.Fields, names ...string) []Field {
	for _, name := range names {
		if fields := named(data, name); len(fields) > 0 {
			return fields
		}
	}
	return nil
}

func listFields(data credential.Fields) string {
	if len(data) == 0 {
		return "the secret has no fields"
	}
	return "the secret has " + quoteAll(slices.Sorted(maps.Keys(data)))
}

func quoteAll(names []string) string {
	const most = 20
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.64q", name))
	}
	if len(names) > most {
		quoted = append(quoted, "and more")
	}
	return strings.Join(quoted, ", ")
}
