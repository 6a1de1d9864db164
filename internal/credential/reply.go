package credential

import "time"

// Fields is the data of one Vault secret. Each value is JSON text, so that
// numbers keep their digits and nothing is decoded until it is needed.
type Fields map[string]Secret

// A Reply is what one call to Vault returned. It is never modified.
type Reply struct {
	Data    Fields
	Version int       // of a secret in KV version 2
	Minted  bool      // made by the call, rather than stored
	Lease   string    // its id, if there is one
	Ends    time.Time // of a minted secret; zero if unknown
	// Deleted is when Vault will delete a stored secret, under delete_version_after.
	Deleted time.Time
}
