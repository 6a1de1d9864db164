package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

// A write that loses to another writer starts again, up to this many times.
const maxWriteTries = 20

// A larger secret could not be read again.
const maxWrittenBytes = 1 << 20

type kv2 struct {
	Data     json.RawMessage `json:"data"`
	Metadata struct {
		Version   int    `json:"version"`
		Destroyed bool   `json:"destroyed"`
		Deleted   string `json:"deletion_time"` // empty for never
	} `json:"metadata"`
}

// readKV returns a secret. On KV v2 the reply has the newest version's number
// even if that version is deleted.
func (c *Client) readKV(ctx context.Context, m Mount, call Call) (credential.Reply, error) {
	path := m.APIPath(call.Path)
	read := Read("read", path, call.Query)
	read.mount = m.Path
	resp, t, err := c.tokens.call(ctx, c.tokens.get, read)
	if r, missing := refusedWith(err, http.StatusNotFound); missing && m.KV == 2 {
		if v, _ := Decode[kv2](c.api, r.reply); v.Metadata.Version > 0 {
			return credential.Reply{Version: v.Metadata.Version}, deleted(call.Path, v)
		}
	}
	if err != nil {
		return credential.Reply{}, hintAtAPIPath(explain(err, "reading", path), m, call.Path)
	}
	if resp.LeaseID != "" { // an engine has taken the mount's place
		c.mounts.forget(m.Path)
		return c.minted(ctx, m, t, resp), nil
	}
	v := kv2{Data: resp.raw.Data}
	if m.KV == 2 {
		if v, err = Decode[kv2](c.api, resp); err != nil {
			return credential.Reply{}, err
		}
	}
	data := jsondoc.Split(credential.NewSecret(string(v.Data)))
	if data == nil {
		c.mounts.forget(m.Path)
		return credential.Reply{}, c.api.notVault()
	}
	deletion, _ := time.Parse(time.RFC3339, v.Metadata.Deleted)
	return credential.Reply{Data: data, Version: v.Metadata.Version, Deleted: deletion}, nil
}

func deleted(path string, v kv2) error {
	if v.Metadata.Destroyed {
		return failure.Absent.Failf("the newest version of %s is destroyed", path).WithHint("write a new one with `vault kv put`")
	}
	return failure.Absent.Failf("the newest version of %s is deleted", path).
		WithHint("restore it with `vault kv undelete -versions=%d`, or write a new one", v.Metadata.Version)
}

// hintAtAPIPath spots a path that was copied from a policy or an API call.
func hintAtAPIPath(err error, m Mount, path string) error {
	rest, typed := strings.CutPrefix(path, m.Path+"data/")
	if typed && m.KV == 2 && isVerdictOnPath(err) {
		return failure.From(err).WithHint("leave data/ out of the rule's path, as for `vault kv get`: %s%s", m.Path, rest)
	}
	return err
}

// Update replaces a stored secret with what change makes of it, which is nil
// if there is none. On KV v2 it starts again if someone else wrote meanwhile.
func (c *Client) Update(ctx context.Context, path string, change func(credential.Fields) (credential.Fields, error)) error {
	m, err := c.lookUpMount(ctx, path)
	if err != nil {
		return err
	}
	if m.KV == 0 {
		return failure.Fault.Failf("%s is not in a KV mount, so a login cannot be stored there", path).
			WithHint("take `writable` out of the rule")
	}
	for range maxWriteTries {
		old, err := c.readKV(ctx, m, Call{Path: path})
		if err != nil && !failure.Absent.Is(err) {
			return err
		}
		capability := "update"
		if old.Data == nil && old.Version == 0 {
			capability = "create"
		}
		data, err := change(old.Data)
		if err != nil {
			return err
		}
		body := jsondoc.Join(data).Reveal()
		if len(body) > maxWrittenBytes {
			return failure.Fault.Failf("the secret at %s would be larger than the limit of 1 MiB", path).
				WithHint("keep the credential in a secret of its own")
		}
		if m.KV == 2 {
			body = fmt.Sprintf(`{"data": %s, "options": {"cas": %d}}`, body, old.Version)
		}
		write := writeObject("write", m.APIPath(path), body)
		write.mount, write.mayBeBare = m.Path, true
		_, _, err = c.tokens.call(ctx, c.tokens.get, write)
		if r, denied := refusedWith(err, http.StatusForbidden); denied && r.failure == nil {
			return failure.From(explain(err, "writing", m.APIPath(path))).
				WithHint("the token's policy needs the capability %q on that path, "+
					"which `credd policy` grants for a rule with `writable = true`", capability)
		}
		if r, refused := refusedWith(err, http.StatusBadRequest); !refused || r.Reason != reasonCAS {
			return explain(err, "writing", m.APIPath(path))
		}
	}
	return failure.Fault.Failf("others keep writing %s", path).WithHint("try again")
}
