package helper

import (
	"os"

	"golang.org/x/sys/unix"
)

// ForegroundTerminal opens the terminal in whose foreground this process runs. It
// returns nil if there is none.
func ForegroundTerminal() *os.File {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	if err != nil || foreground != unix.Getpgrp() {
		terminal.Close()
		return nil
	}
	return terminal
}
