package jsondoc

import (
	"encoding/json"

	"credd/internal/credential"
)

// Split returns the members of a JSON object, and nil for any other value.
func Split(object credential.Secret) credential.Fields {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(object.Reveal()), &members) != nil || members == nil {
		return nil
	}
	fields := make(credential.Fields, len(members))
	for name, value := range members {
		fields[name] = credential.NewSecret(string(value))
	}
	return fields
}

// Join is the inverse of Split.
func Join(fields credential.Fields) credential.Secret {
	members := make(map[string]json.RawMessage, len(fields))
	for name, value := range fields {
		members[name] = json.RawMessage(value.Reveal())
	}
	object, _ := json.Marshal(members) // each value is JSON already
	return credential.NewSecret(string(object))
}

// Quote returns text as a JSON string.
func Quote(text credential.Secret) credential.Secret {
	quoted, _ := json.Marshal(text.Reveal()) // a string always marshals
	return credential.NewSecret(string(quoted))
}
