package wiring

import "credd/internal/userfile"

// File has moved to package userfile.
type File = userfile.File

// These have moved to package userfile, and go once their last callers have followed.
var (
	ReadFile    = userfile.Load
	Unparsable  = userfile.Unparsable
	Exists      = userfile.Exists
	IsLink      = userfile.IsLink
	Resolve     = userfile.Resolve
	Replaceable = userfile.Replaceable
	ConfigHome  = userfile.ConfigHome
	LinkAll     = userfile.LinkAll
	MkdirAll    = userfile.MkdirAll
	CopyOwner   = userfile.CopyOwner
	ShellQuote  = userfile.ShellQuote
)
