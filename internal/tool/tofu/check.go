package tofu

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/checklist"
	"credd/internal/tool/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Check finds what keeps tofu from calling credd.
func (Tool) Check(e *checklist.Exam) {
	tools := slices.DeleteFunc([]Program{OpenTofu, Terraform}, func(t Program) bool {
		return !wiring.Installed(string(t))
	})
	variable, _ := Override()
	if len(tools) == 0 && (variable != "" || userfile.Exists(dropInDir(e.Home))) {
		tools = append(tools, OpenTofu) // it is run by a path of its own
	}
	for _, tool := range tools {
		config, err := tool.LoadConfig(e.Home)
		if e.Needs.WantsTofu() {
			checkTokenVariables(e, tool)
			if err != nil {
				e.AddError(string(tool), err)
			} else {
				checkConfig(e, config)
			}
			checkPlugin(e, tool)
			e.Pass(string(tool), "calls credd's helper")
		}
		if tool == OpenTofu && err == nil {
			checkOCI(e, config)
		}
	}
}

func checkTokenVariables(e *checklist.Exam, tool Program) {
	hosts := tokenVariables()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		host, unset := hosts[name], "unset "+userfile.ShellQuote(name)
		detail := fmt.Sprintf("%s is set, so %s never asks credd about %s", name, tool, host)
		isRuled, isEmpty := checklist.Covers(e.Needs.Tofu, host), os.Getenv(name) == ""
		switch {
		case isRuled && isEmpty:
			e.Add(string(tool), checklist.Fail, unset, "%s", detail)
		case isRuled:
			e.AddRival(string(tool),
				checklist.Rival{Client: credential.Tofu, URL: host, Detail: detail, Remove: unset})
		case isEmpty:
			e.Add(string(tool), checklist.Warn, unset,
				"%s is empty, and is sent to %s as it is", name, host)
		}
	}
}

// checkRivals finds what a file has that the program takes in place of credd.
func checkRivals(e *checklist.Exam, tool Program, file configFile) {
	for _, helper := range file.Helpers {
		if helper != wiring.HelperName {
			// credd cannot see which tokens that helper holds, and so gives no command.
			e.Add(string(tool), checklist.Fail,
				"put that helper's tokens in Vault, then remove its block: "+string(tool)+" takes only one",
				"%s has another credentials_helper, %q, which %s takes in place of credd", file.path,
				helper, tool)
		}
	}
	for _, c := range file.Credentials {
		if checklist.Covers(e.Needs.Tofu, c.Host) {
			e.AddRival(string(tool), checklist.Rival{
				Client: credential.Tofu, URL: c.Host, InFile: true,
				Remove: removeBlock(tool, file, c.Host),
				Detail: fmt.Sprintf("%s has a credentials block for %s, which %s takes in place of credd",
					file.path, c.Host, tool),
			})
		}
	}
}

// checkOCI only warns, since few people have modules in an OCI registry.
func checkOCI(e *checklist.Exam, config Config) {
	for _, host := range docker.Hosts(e.Needs) {
		login, err := config.OCILoginFor(host, "")
		variable, override := Override()
		switch {
		case err != nil, login.Credd, host == credential.DockerHubIndex,
			slices.Equal(login.Helper, []string{wiring.DockerHelper, "get"}):
		case login.Exists():
			e.Add(checklist.TofuOCI, checklist.Warn,
				fmt.Sprintf("to use credd, give tofu's config an oci_credentials %q block "+
					"with docker_credentials_helper = %q", host, wiring.HelperName),
				"for oci:// modules, tofu takes its login for %s from %s, not from credd", host,
				login.Origin)
		case variable != "" && e.Sidecar == "":
			e.Add(checklist.TofuOCI, checklist.Warn,
				appendTo(variable, override, ociBlocks(e.Needs, tofurc.File{})),
				"%s names %s, which does not make tofu ask credd for oci:// modules", variable, override)
		default:
			e.Add(checklist.TofuOCI, checklist.Warn, wiringFix(e),
				"tofu does not ask credd for oci:// modules")
		}
	}
}

// appendTo returns a command that adds blocks to the file that a variable names.
func appendTo(variable, file, blocks string) string {
	switch {
	case file == os.DevNull:
		return "unset " + variable
	case strings.HasSuffix(file, ".json"): // without the variable, its tokens would be lost
		return "add this to that file, in JSON: " + strings.Join(strings.Fields(blocks), " ")
	}
	command := `printf '\n%s\n'`
	for line := range strings.Lines(strings.ReplaceAll(strings.ReplaceAll(blocks, "{\n ", "{"), "\n}", " }")) {
		command += " " + userfile.ShellQuote(strings.TrimSpace(line))
	}
	return command + " >> " + userfile.ShellQuote(file)
}

func checkConfig(e *checklist.Exam, config Config) {
	tool, name := config.Program, string(config.Program)
	wired := false
	for _, file := range config.files {
		wired = wired || slices.Contains(file.Helpers, wiring.HelperName)
		checkRivals(e, tool, file)
	}
	variable, override := Override()
	switch {
	case wired:
	case variable != "" && e.Sidecar == "":
		fix := appendTo(variable, override, HelperBlock)
		e.Add(name, checklist.Fail, fix,
			"%s names %s, which has no credentials_helper block for credd", variable, override)
	case variable != "":
		e.Add(name, checklist.Fail, wiringFix(e),
			"%s names %s, which has no credentials_helper block for credd", variable, override)
	case tool == Terraform && wiredForTofuAlone(e):
		fix := fmt.Sprintf(`printf '\n%%s\n' %s >> ~/.terraformrc`, userfile.ShellQuote(HelperBlock))
		e.Add(name, checklist.Fail, fix,
			"the credentials_helper block for credd is in a file that only tofu reads")
	default:
		e.Add(name, checklist.Fail, wiringFix(e),
			"%s's config has no credentials_helper block for credd", tool)
	}
}

func wiringFix(e *checklist.Exam) string {
	return e.WireWith("TF_CLI_CONFIG_FILE=" + filepath.Join(e.Sidecar, "tofurc"))
}

func wiredForTofuAlone(e *checklist.Exam) bool {
	return e.Sidecar == "" && slices.ContainsFunc(OpenTofu.ConfigFiles(e.Home), func(path string) bool {
		file, _ := ReadConfig(path)
		return slices.Contains(file.Helpers, wiring.HelperName)
	})
}

// removeBlock returns a command that takes a host's credentials out of a CLI
// config. It blanks their lines rather than deleting them, so that running it
// twice takes nothing more.
func removeBlock(tool Program, file configFile, host string) string {
	if filepath.Base(file.path) == "credentials.tfrc.json" { // which `tofu login` writes
		return string(tool) + " logout " + userfile.ShellQuote(host)
	}
	var ranges string
	for i, b := range file.Blocks {
		if b.Type != "credentials" || b.Label != host {
			continue
		}
		if i > 0 && file.Blocks[i-1].EndLine == b.Line ||
			i+1 < len(file.Blocks) && file.Blocks[i+1].Line == b.EndLine {
			ranges = "" // another block shares a line with it
			break
		}
		ranges += fmt.Sprintf(" -e '%d,%ds/.*//'", b.Line, b.EndLine)
	}
	if ranges == "" {
		return "remove that from the file"
	}
	sed, path := "sed -i", file.path
	if runtime.GOOS == "darwin" {
		sed += " ''"
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // sed would replace a link with a file
	}
	return sed + ranges + " " + userfile.ShellQuote(path)
}

func setHome(e *checklist.Exam) string {
	if e.Sidecar != "" {
		return "export HOME=/"
	}
	return "set HOME to a folder that you may write, before credd starts"
}

func checkPlugin(e *checklist.Exam, tool Program) {
	name, found := string(tool), false
	for _, path := range tool.plugins(e.Home, wiring.TofuHelperLink) {
		if wiring.IsHelper(path, wiring.TofuHelper) {
			found = true
		} else {
			e.Add(name, checklist.Fail, "mv "+userfile.ShellQuote(path)+" "+userfile.ShellQuote(e.Home),
				"%s is another program of credd's helper's name", path)
		}
	}
	switch plugins := filepath.Join(e.Sidecar, "share", "opentofu", "plugins"); {
	case e.Home == "":
		e.Add(name, checklist.Fail, setHome(e),
			"HOME is not set, and without it %s looks for no helper", tool)
	case found:
	case e.Sidecar != "" && tool == Terraform:
		e.Add(name, checklist.Fail, "mount "+plugins+" at "+tool.PluginDirs(e.Home)[0],
			"terraform does not find %s", wiring.TofuHelperLink)
	default:
		e.Add(name, checklist.Fail, e.WireWith("XDG_DATA_HOME="+filepath.Join(e.Sidecar, "share")),
			"%s does not find %s in %s", tool, wiring.TofuHelperLink,
			strings.Join(tool.PluginDirs(e.Home), " or "))
	}
}
