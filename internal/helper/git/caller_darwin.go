package git

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func readProcess(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid == 0 {
		return process{}, false
	}
	return process{
		pid:     pid,
		parent:  int(info.Eproc.Ppid),
		name:    unix.ByteSliceToString(info.Proc.P_comm[:]),
		started: strconv.FormatInt(info.Proc.P_starttime.Nano(), 10),
	}, true
}

// arguments returns the program's path and variables as well, none of which can
// pass for a git command.
func arguments(pid int) []string {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid) // a process that has gone has none
	return strings.Split(string(raw), "\x00")
}

// environment returns the one with which a process started, and any argument that looks
// like a variable.
func environment(pid int) []string {
	return slices.DeleteFunc(arguments(pid), func(word string) bool { return !strings.Contains(word, "=") })
}

// workingFolder makes the system call behind proc_pidinfo, which only cgo could link.
func workingFolder(pid int) string {
	const callPIDInfo, vnodePathInfo = 2, 9
	var folders [2]struct { // the working folder, and the root
		_    [152]byte
		path [1024]byte
	}
	_, _, _ = syscall.Syscall6(syscall.SYS_PROC_INFO, callPIDInfo, uintptr(pid), vnodePathInfo, 0,
		uintptr(unsafe.Pointer(&folders)), unsafe.Sizeof(folders)) // a failure leaves the path empty
	return unix.ByteSliceToString(folders[0].path[:])
}
