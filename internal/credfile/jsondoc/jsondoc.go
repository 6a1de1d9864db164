// Package jsondoc reads JSON that may hold secrets: unlike those of
// encoding/json, its errors quote nothing.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// A Member is one name and value of an object.
type Member struct {
	Name  string
	Value json.RawMessage
	Line  int
}

// Check returns an error that names the line at which src stops being JSON.
func Check(src []byte) error {
	err := json.Unmarshal(src, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON", 1+bytes.Count(src[:max(syntax.Offset-1, 0)], []byte("\n")))
	}
	return err
}

// Members returns the members of the object in src, in their order there.
func Members(src []byte) ([]Member, error) {
	if err := Check(src); err != nil {
		return nil, err
	}
	return Member{Value: src, Line: 1}.Members()
}

// Members returns the members of m's value, which must be an object or null.
func (m Member) Members() ([]Member, error) {
	dec := json.NewDecoder(bytes.NewReader(m.Value))
	if first, _ := dec.Token(); first != nil && first != json.Delim('{') {
		return nil, fmt.Errorf("line %d is not a JSON object", m.Line)
	}
	var members []Member
	line, counted := m.Line, 0
	for dec.More() {
		key, _ := dec.Token() // Check has passed this text
		name, _ := key.(string)
		var value json.RawMessage
		_ = dec.Decode(&value)
		start := int(dec.InputOffset()) - len(value)
		line += bytes.Count(m.Value[counted:start], []byte("\n"))
		counted = start
		members = append(members, Member{name, value, line})
	}
	return members, nil
}
