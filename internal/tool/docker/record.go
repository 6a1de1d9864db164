package docker

import (
	"strings"

	"credd/internal/userfile"
)

const ledgerKey = "docker"

// A record is what the ledger keeps about one config.json.
type record struct {
	Store       *edit           `json:"store,omitempty"`
	Helpers     map[string]edit `json:"helpers,omitempty"`
	MadeHelpers bool            `json:"made_helpers,omitempty"`
	Blank       *string         `json:"blank,omitempty"` // the text of a file that held no JSON
	// Detected is the keyring that docker had found by itself when credd became the
	// credsStore. The helper reads this and Store.Was, and passes logins on to it.
	Detected string `json:"detected,omitempty"`
	// Placeholders holds the "" or null that stood at credsStore or credHelpers.
	Placeholders map[string]string `json:"placeholders,omitempty"`
}

// An edit is one value before and after. Empty stands for absent.
type edit struct {
	Was string `json:"was"`
	Set string `json:"set"`
	// WasEmpty tells an empty value in credHelpers, which means the file itself,
	// from an absent one.
	WasEmpty bool `json:"was_empty,omitempty"`
	// Earlier is what an earlier setup had set. The ledger is written first, so
	// the file still has that value if setup was cut short.
	Earlier string `json:"earlier,omitempty"`
}

// made reports whether a value in the file is the edit's doing.
func (e edit) made(value string) bool { return value == e.Set || value != "" && value == e.Earlier }

// newRecord describes a file that setup has never edited.
func newRecord(c *Config, file userfile.File) record {
	_, hasHelpers := c.doc.Child(helpersKey)
	r := record{MadeHelpers: !hasHelpers, Placeholders: map[string]string{}}
	if file.Exists && strings.TrimSpace(file.Text) == "" {
		r.Blank = &file.Text
	}
	for _, key := range []string{storeKey, helpersKey} {
		literal := c.doc.Literal(key)
		if literal == `""` || literal == "null" {
			r.Placeholders[key] = literal
		}
	}
	return r
}

// usersOwn returns the keys without the edits that are still as setup made them.
func (r *record) usersOwn(now Keys) Keys {
	user := now.clone()
	if r.Store != nil && r.Store.made(now.Store) {
		user.Store = r.Store.Was
	}
	for host, e := range r.Helpers {
		switch {
		case !e.made(now.Helpers[host]):
		case e.Was == "" && !e.WasEmpty:
			delete(user.Helpers, host)
		default:
			user.Helpers[host] = e.Was
		}
	}
	return user
}

// change gives c the keys of want, and records how they differ from the user's.
// An edit that it takes back stays on record until it has left the file.
func (r *record) change(c *Config, want Keys) {
	now, user := c.Keys, r.usersOwn(c.Keys)
	r.Store, r.Helpers = editOf(user.Store, now.Store, want.Store), map[string]edit{}
	for _, hosts := range []map[string]string{now.Helpers, want.Helpers} {
		for host := range hosts {
			was, named := user.Helpers[host]
			e := editOf(was, now.Helpers[host], want.Helpers[host])
			if e != nil {
				e.WasEmpty = named && was == ""
				r.Helpers[host] = *e
			}
		}
	}

	if want.Store == "" && now.Store != "" {
		r.clear(c, storeKey)
		want.Store = now.Store // which leaves adopt nothing to do for it
	}
	c.adopt(want)
	helpers, ok := c.doc.Child(helpersKey)
	if ok && r.MadeHelpers && helpers.Len() == 0 {
		r.clear(c, helpersKey)
	}
}

// editOf returns nil for a value that is the user's, both now and next.
func editOf(users, now, next string) *edit {
	switch {
	case next == users && now == users:
		return nil
	case next == users:
		return &edit{Was: users, Set: now}
	case now == users, now == next:
		return &edit{Was: users, Set: next}
	}
	return &edit{Was: users, Set: next, Earlier: now}
}

// clear takes a key out, or puts back the placeholder that was there.
func (r *record) clear(c *Config, key string) {
	placeholder, ok := r.Placeholders[key]
	if ok {
		c.doc.SetLiteral(key, placeholder)
	} else {
		c.doc.Unset(key)
	}
}
