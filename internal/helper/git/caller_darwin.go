package git

import (
	"strconv"
	"strings"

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

// workingFolder knows none, since no sysctl gives it.
func workingFolder(int) string { return "" }
