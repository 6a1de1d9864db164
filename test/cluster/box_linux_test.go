//go:build cluster

package cluster

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"credd/test/lab"
)

// Were the box's root this machine's, the kubelet could write the machine's
// sysctls and cgroups, whatever namespaces it is in.
const (
	firstUID = 2_000_000
	uidCount = 200_000
)

// What the process outside tells the one inside.
const (
	rootVariable     = "BOX_ROOT"
	checkoutVariable = "BOX_CHECKOUT"
	toolsVariable    = "BOX_TOOLS"
)

// nodeIP is the box's address on the bridge that the pods share.
const nodeIP = "10.88.0.1"

func TestMain(m *testing.M) {
	flag.Parse()
	syscall.Umask(0o022)
	if os.Getenv(rootVariable) == "" {
		exitOn(runInBox())
		return
	}
	exitOn(furnish(os.Getenv(rootVariable)))
	lab.Main(m)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "box:", err)
		os.Exit(1)
	}
}

// runInBox runs this program again, in new namespaces.
func runInBox() error {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		return err
	}
	tools, err := filepath.EvalSymlinks(checkout + "/.tools")
	if err != nil {
		return err
	}
	root, err := os.MkdirTemp("/tmp", "box")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := errors.Join(os.Chown(root, firstUID, firstUID), os.Chmod(root, 0o755)); err != nil {
		return err
	}

	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: firstUID, Size: uidCount}}
	box := exec.Command("/proc/self/exe", os.Args[1:]...)
	box.Stdout, box.Stderr = os.Stdout, os.Stderr
	box.Env = []string{
		rootVariable + "=" + root, checkoutVariable + "=" + checkout, toolsVariable + "=" + tools,
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin",
	}
	box.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
			unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{Uid: 0, Gid: 0},
		Pdeathsig:  syscall.SIGKILL,
	}
	// Ctrl-C reaches the box too. This process stays, to remove the box's files.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := box.Start(); err != nil {
		return err
	}
	if *hold {
		defer os.Remove(checkout + "/" + enterScript)
		err = writeEnterScript(checkout, box.Process.Pid)
	}
	return errors.Join(err, box.Wait())
}

// furnish gives the box its files and its network.
func furnish(root string) error {
	uids, err := os.ReadFile("/proc/self/uid_map")
	if err != nil || os.Getpid() != 1 || !strings.Contains(string(uids), fmt.Sprint(" ", firstUID, " ")) {
		return errors.New(rootVariable + " is set, but this is not the box")
	}
	checkout := os.Getenv(checkoutVariable)
	b := &builder{root: root}
	b.do(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	b.bind(root, "/")
	b.mountSystem()
	// The paths are relative because the box's root may not enter the folders above the checkout.
	b.bind("../..", checkout)
	b.bind("../../.tools", os.Getenv(toolsVariable))
	b.enter()
	if b.err != nil {
		return b.err
	}
	return errors.Join(
		os.Chdir(checkout), unix.Sethostname([]byte(lab.NodeName)),
		ip("link set lo up"), ip("link add cni0 type bridge"),
		ip("address add "+nodeIP+"/24 dev cni0"), ip("link set cni0 up"),
	)
}

func ip(args string) error {
	if output, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", args, err, output)
	}
	return nil
}

// A builder makes the box's root folder. It mounts nothing after its first error.
type builder struct {
	root string
	err  error
}

func (b *builder) do(err error) { b.err = errors.Join(b.err, err) }

func (b *builder) mount(source, path, kind string, flags uintptr, options string) {
	if b.err != nil {
		return
	}
	if err := unix.Mount(source, b.root+path, kind, flags, options); err != nil {
		b.err = fmt.Errorf("mounting %s: %w", path, err)
	}
}

func (b *builder) mountNew(kind, path, options string) {
	b.do(os.MkdirAll(b.root+path, 0o755))
	b.mount(kind, path, kind, 0, options)
}

func (b *builder) bind(source, path string) {
	b.do(os.MkdirAll(b.root+path, 0o755))
	b.mount(source, path, "", unix.MS_BIND|unix.MS_REC, "")
}

func (b *builder) mountSystem() {
	for _, dir := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			b.bind(dir, dir)
		}
	}
	b.mountNew("proc", "/proc", "")
	b.mountNew("sysfs", "/sys", "")
	b.mountNew("tmpfs", "/run", "mode=755")
	b.mountNew("tmpfs", "/dev", "mode=755")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		b.do(os.WriteFile(b.root+"/dev/"+name, nil, 0o644))
		b.mount("/dev/"+name, "/dev/"+name, "", unix.MS_BIND, "")
	}
	for _, dir := range []string{"/etc", "/tmp", "/var/log"} {
		b.do(os.MkdirAll(b.root+dir, 0o755))
	}
	b.do(os.Symlink("/run", b.root+"/var/run"))
	b.do(os.Symlink("/proc/self/fd/0", b.root+"/dev/stdin"))
	b.mountCgroups()
}

// mountCgroups shows the cgroups that the box is in, read-only. The kubelet
// does not start without them.
func (b *builder) mountCgroups() {
	const top = "/sys/fs/cgroup"
	mount := func(kind, path, options string) {
		b.mountNew(kind, path, options)
		b.mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
	var system unix.Statfs_t
	if b.do(unix.Statfs(top, &system)); system.Type == unix.CGROUP2_SUPER_MAGIC {
		mount("cgroup2", top, "")
		return
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	b.do(err)
	b.mountNew("tmpfs", top, "mode=755")
	for line := range strings.Lines(string(memberships)) {
		controllers := strings.Split(line, ":")[1]
		if controllers != "" && !strings.HasPrefix(controllers, "name=") {
			mount("cgroup", top+"/"+controllers, controllers)
		}
	}
}

// enter makes the folder the root, and lets go of the machine's.
func (b *builder) enter() {
	if b.do(os.Chdir(b.root)); b.err != nil {
		return
	}
	if b.do(unix.PivotRoot(".", ".")); b.err != nil {
		return
	}
	b.do(unix.Unmount(".", unix.MNT_DETACH))
	// The runtime needs the kubelet's mounts to reach its containers.
	b.do(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}
