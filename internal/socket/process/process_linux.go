package process

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Find returns the process with this pid, from /proc/PID/stat. The second field of
// that is the name in brackets.
func Find(pid int) Process {
	const parentField, startField = 1, 19 // counted from the one after the name
	stat := read(pid, "stat")
	opening, closing := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[closing+1:])
	if opening < 0 || closing < opening || len(fields) <= startField {
		return Process{}
	}
	parent, _ := strconv.Atoi(fields[parentField]) // 0 is no process
	return Process{pid, parent, stat[opening+1 : closing], fields[startField]}
}

// Arguments returns the words of a process's command line that are not empty.
func Arguments(pid int) []string { return words(read(pid, "cmdline")) }

// Environment returns the one with which a process started.
func Environment(pid int) []string { return words(read(pid, "environ")) }

// WorkingFolder returns that of a process.
func WorkingFolder(pid int) string {
	folder, _ := os.Readlink(inProc(pid, "cwd"))
	return folder
}

func inProc(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// read returns a file in /proc/PID. os.ReadFile would make three times the system
// calls, on every request.
func read(pid int, name string) string {
	fd, err := unix.Open(inProc(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var (
		whole  strings.Builder
		buffer [2048]byte
	)
	for n := len(buffer); n == len(buffer); { // /proc fills the buffer, except at the end
		n, _ = unix.Read(fd, buffer[:])
		whole.Write(buffer[:max(n, 0)])
	}
	return whole.String()
}
