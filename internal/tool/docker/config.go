package docker

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"

	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/jsondoc"
	"credd/internal/userfile"
)

const (
	authsKey   = "auths"
	storeKey   = "credsStore"
	helpersKey = "credHelpers"
	// blankConfig is what a config that does not exist is edited from.
	blankConfig = "{\n}\n"
)

// A Config is a config.json that can be edited without disturbing a byte of the
// rest. Its Keys stay as they were when it was parsed.
type Config struct {
	Keys
	doc userfile.JSON
}

// ReadConfig parses a config.json, which need not exist.
func ReadConfig(path string) (*Config, userfile.File, error) {
	file, err := userfile.Load(path)
	if err != nil {
		return nil, file, err
	}
	c, err := ParseConfig([]byte(file.Text))
	if err != nil {
		return nil, file, userfile.Unparsable(path, err)
	}
	return c, file, nil
}

// ParseConfig reads a config.json. Its errors quote nothing.
func ParseConfig(text []byte) (*Config, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte(blankConfig)
	}
	if bytes.HasPrefix(text, []byte("\ufeff")) {
		return nil, errors.New("it starts with a byte order mark, which docker cannot read")
	}
	if err := jsondoc.Check(text); err != nil {
		return nil, err
	}
	doc, err := userfile.ParseJSON(text)
	c := &Config{doc: doc}
	if err != nil || json.Unmarshal(text, &c.Keys) != nil {
		return nil, errors.New("it is not an object with a string as credsStore and strings in credHelpers")
	}
	if doc.Has(authsKey) {
		c.Logins, err = dockerconfig.Logins(text)
	}
	return c, err
}

// Text returns the file as it is after the edits so far.
func (c *Config) Text() string { return c.doc.Text() }

// adopt edits the file to have the store and helpers of want.
func (c *Config) adopt(want Keys) {
	if !maps.Equal(want.Helpers, c.Helpers) {
		c.doc.MakeChild(helpersKey).Become(want.Helpers)
	}
	switch want.Store {
	case c.Store:
	case "":
		c.doc.Unset(storeKey)
	default:
		c.doc.Set(storeKey, want.Store)
	}
}

// showKeys returns just the keys that setup changes, for a diff.
func showKeys(text string) string {
	c, err := ParseConfig([]byte(text))
	if err != nil {
		return ""
	}
	keys, _ := json.MarshalIndent(c.Keys, "", "  ") // strings only
	return string(keys)
}
