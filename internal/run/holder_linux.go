package run

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"credd/internal/credential"
)

// startHolder returns a path at which this uid can read text, any number of times and
// at once, until stop is called or this process ends. The text is in no folder.
func startHolder(text credential.Secret) (path string, stop func(), err error) {
	memory, err := sealedFile(text)
	if err != nil {
		return "", nil, err
	}
	defer memory.Close()
	holder := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"credd", "run", "--" + HolderFlag}, Env: []string{}, Dir: "/",
		ExtraFiles: []*os.File{memory},
		// In a session of its own, it gets nothing from the terminal.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	lifeline, err := holder.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	started, err := holder.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := holder.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		lifeline.Close()
		_ = holder.Wait() // however it ended, the text is gone
	}
	_, _ = io.Copy(io.Discard, started)
	path = fmt.Sprintf("/proc/%d/fd/3", holder.Process.Pid)
	if _, err := os.Stat(path); err != nil {
		stop()
		return "", nil, err
	}
	return path, stop, nil
}

// sealedFile returns a file in memory that has text, and that nobody can change.
func sealedFile(text credential.Secret) (*os.File, error) {
	const name = "credd-netrc"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	memory := os.NewFile(uintptr(fd), name)
	_, err = memory.WriteString(text.Reveal())
	if err == nil {
		err = memory.Chmod(0o400)
	}
	if err == nil {
		const seals = unix.F_SEAL_WRITE | unix.F_SEAL_GROW | unix.F_SEAL_SHRINK | unix.F_SEAL_SEAL
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		memory.Close()
		return nil, err
	}
	return memory, nil
}
