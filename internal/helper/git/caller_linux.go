package git

import (
	"os"
	"strconv"
	"strings"

	"credd/internal/helper"
)

// readProcess parses /proc/PID/stat, whose second field is the name in brackets.
func readProcess(pid int) (process, bool) {
	const parentField, startField = 1, 19 // counted from the one after the name
	stat := helper.ReadProc(pid, "stat")
	opening, closing := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[closing+1:])
	if opening < 0 || closing < opening || len(fields) <= startField {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[parentField]) // 0 is no process
	return process{pid, parent, stat[opening+1 : closing], fields[startField]}, true
}

func arguments(pid int) []string { return strings.Split(helper.ReadProc(pid, "cmdline"), "\x00") }

// environment returns the one with which a process started.
func environment(pid int) []string {
	raw, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // another user's is closed
	return strings.FieldsFunc(string(raw), func(r rune) bool { return r == 0 })
}

func workingFolder(pid int) string {
	folder, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd") // another user's is closed
	return folder
}
