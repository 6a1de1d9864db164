package run

import (
	"io"
	"os"
	"os/signal"
)

// HolderFlag is the flag of `credd run` with which it starts itself to hold the netrc.
// Clients open that through /proc, where run's own files are closed to them.
const HolderFlag = "hold-netrc"

// Hold is all that the holder does: it keeps its descriptors open until run's end of
// stdin closes. After a signal to the whole job, the command may still need them.
func Hold() {
	signal.Ignore(forwarded...)
	os.Stdout.Close() // run waits for this
	_, _ = io.Copy(io.Discard, os.Stdin)
}
