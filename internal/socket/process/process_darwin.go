package process

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Find returns the process with this pid.
func Find(pid int) Process {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid == 0 {
		return Process{}
	}
	return Process{
		PID:     pid,
		Parent:  int(info.Eproc.Ppid),
		Name:    unix.ByteSliceToString(info.Proc.P_comm[:]),
		Started: strconv.FormatInt(info.Proc.P_starttime.Nano(), 10),
	}
}

// Arguments returns the words of a process's command line, and with them its program's
// path and its variables.
func Arguments(pid int) []string {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid) // a process that has gone has none
	return strings.Split(string(raw), "\x00")
}

// Environment returns the one with which a process started, and any argument that looks
// like a variable.
func Environment(pid int) []string {
	return slices.DeleteFunc(Arguments(pid), func(word string) bool { return !strings.Contains(word, "=") })
}

// WorkingFolder makes the system call behind proc_pidinfo, which only cgo could link.
func WorkingFolder(pid int) string {
	const callPIDInfo, vnodePathInfo = 2, 9
	var folders [2]struct { // the working folder, and the root
		_    [152]byte
		path [1024]byte
	}
	_, _, _ = syscall.Syscall6(syscall.SYS_PROC_INFO, callPIDInfo, uintptr(pid), vnodePathInfo, 0,
		uintptr(unsafe.Pointer(&folders)), unsafe.Sizeof(folders)) // a failure leaves the path empty
	return unix.ByteSliceToString(folders[0].path[:])
}
