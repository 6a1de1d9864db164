//go:build e2e

package pods

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"credd/test/lab"
)

// A runner is a shipped manifest, and what its controller and image add to it.
// The latter is taken from each project's source: none of them runs here.
type runner struct {
	name, file, namespace string
	// base is the pod spec that the controller makes unasked.
	base string
	// patch returns the part of the manifest that the controller merges into base.
	patch      func(*testing.T, object) object
	restricted bool // the runner itself meets Pod Security "restricted"

	uid  int    // the image's USER
	home string // from the image's passwd, if it has the user
}

// actionsAccount is the one that the runner's chart makes, and gives a Role.
const actionsAccount = "arc-gha-rs-kube-mode"

var (
	crossplane = runner{
		name: "crossplane", file: "crossplane.yaml", namespace: "crossplane-system", restricted: true, uid: 65532,
		base: `{securityContext: {runAsNonRoot: true, runAsUser: 2000, runAsGroup: 2000}, containers: [{name: package-runtime, image: provider}]}`,
		patch: func(t *testing.T, o object) object {
			spec := o.at(t, "spec", "deploymentTemplate", "spec", "template", "spec")
			spec["serviceAccountName"] = o.at(t, "spec", "serviceAccountTemplate", "metadata")["name"]
			return spec
		},
	}
	tofuController = runner{
		name: "tofu-controller", file: "tofu-controller.yaml", namespace: "flux-system", restricted: true, uid: 65532, home: "/home/runner",
		base: `
volumes: [{name: temp, emptyDir: {}}, {name: home, emptyDir: {}}]
containers:
  - name: tf-runner
    image: runner
    volumeMounts: [{name: temp, mountPath: /tmp}, {name: home, mountPath: /home/runner}]
    securityContext:
      {runAsUser: 65532, runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false,
       capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`,
		patch: func(t *testing.T, o object) object {
			template := o.at(t, "spec", "runnerPodTemplate", "spec")
			return object{
				"serviceAccountName": o.at(t, "spec")["serviceAccountName"],
				"initContainers":     template["initContainers"], "volumes": template["volumes"],
				"containers": raw(t, []object{{"name": raw(t, "tf-runner"), "envFrom": template["envFrom"], "volumeMounts": template["volumeMounts"]}}),
			}
		},
	}
	gitLab = runner{
		name: "gitlab", file: "gitlab-runner.values.yaml", namespace: "ci", uid: 0, home: "/root",
		base:  `{containers: [{name: build, image: job}, {name: helper, image: helper}]}`,
		patch: gitLabPatch,
	}
	actions = runner{
		name: "actions", file: "actions-runner.values.yaml", namespace: "ci", uid: 1001, home: "/home/runner",
		base:  `{restartPolicy: Never, serviceAccountName: ` + actionsAccount + `, containers: [{name: runner, image: runner}]}`,
		patch: func(t *testing.T, o object) object { return o.at(t, "template", "spec") },
	}
	atlantis = runner{
		name: "atlantis", file: "atlantis.values.yaml", namespace: "atlantis", uid: 100, home: "/home/atlantis",
		base: `{securityContext: {runAsUser: 100, fsGroup: 1000}, containers: [{name: atlantis, image: atlantis}]}`,
		patch: func(t *testing.T, o object) object {
			var envFrom []envSource
			for _, name := range lab.Decode[[]string](t, string(o["loadEnvFromSecrets"])) {
				envFrom = append(envFrom, envSource{named{name}})
			}
			return object{
				"serviceAccountName": o.at(t, "serviceAccount")["name"],
				"initContainers":     o["initContainers"], "volumes": o["extraVolumes"],
				"containers": raw(t, []object{{"name": raw(t, "atlantis"), "envFrom": raw(t, envFrom), "volumeMounts": o["extraVolumeMounts"]}}),
			}
		},
	}
	buildKit = runner{
		name: "buildkit", file: "buildkit-job.yaml", namespace: "ci", uid: 1000, home: "/home/user",
		base:  `{containers: [{name: build, image: buildkit}]}`,
		patch: func(t *testing.T, o object) object { return o.at(t, "spec", "template", "spec") },
	}

	runners = []runner{crossplane, tofuController, gitLab, actions, atlantis, buildKit}
)

func gitLabPatch(t *testing.T, o object) object {
	var config struct {
		Runners []struct {
			Environment []string
			Kubernetes  struct {
				ServiceAccount string `toml:"service_account"`
				PodSpec        []struct {
					Patch     string
					PatchType string `toml:"patch_type"`
				} `toml:"pod_spec"`
			}
		}
	}
	lab.Must(t, toml.Unmarshal([]byte(lab.Decode[string](t, string(o.at(t, "runners")["config"]))), &config))
	r := config.Runners[0]
	// Without the flag the runner ignores the patch, and another type replaces its containers.
	lab.MustContain(t, strings.Join(r.Environment, " "), "FF_USE_ADVANCED_POD_SPEC_CONFIGURATION=true")
	lab.MustContain(t, r.Kubernetes.PodSpec[0].PatchType, "strategic")
	spec := fromYAML[object](t, r.Kubernetes.PodSpec[0].Patch)
	spec["serviceAccountName"] = raw(t, r.Kubernetes.ServiceAccount)
	return spec
}

// pod returns, as JSON, the pod that the runner's manifest yields.
func (r runner) pod(t *testing.T) string {
	t.Helper()
	base := raw(t, object{
		"apiVersion": raw(t, "v1"), "kind": raw(t, "Pod"), "metadata": raw(t, named{r.name}),
		"spec": raw(t, fromYAML[object](t, r.base)),
	})
	patch := raw(t, object{"spec": raw(t, r.patch(t, fromYAML[object](t, shipped(t, r.file))))})
	return lab.SharedKube(t).Kubectl(t, string(base), "patch", "--local", "--filename=-", "--output=json", "--patch", string(patch)).Must(t).Stdout
}

func shipped(t *testing.T, name string) string {
	t.Helper()
	return lab.ReadFile(t, filepath.Join(lab.Checkout(t), "packaging/kubernetes", name))
}

// An object keeps every field of a manifest, known or not, for the server to judge.
type object map[string]json.RawMessage

func (o object) at(t *testing.T, path ...string) object {
	t.Helper()
	for _, key := range path {
		if o[key] == nil {
			t.Fatalf("the manifest has no %s", strings.Join(path, "."))
		}
		o = lab.Decode[object](t, string(o[key]))
	}
	return o
}

func raw[V any](t *testing.T, value V) json.RawMessage {
	t.Helper()
	text, err := json.Marshal(value)
	lab.Must(t, err)
	return text
}

func fromYAML[V any](t *testing.T, text string) V {
	t.Helper()
	converted, err := yaml.YAMLToJSONStrict([]byte(text))
	lab.Must(t, err)
	return lab.Decode[V](t, string(converted))
}

// The parts of a pod that the tests act on.
type (
	podSpec struct {
		ServiceAccountName         string
		SecurityContext            security
		InitContainers, Containers []containerSpec
		Volumes                    []volume
		ImagePullSecrets           []named
	}
	containerSpec struct {
		Name, Image, RestartPolicy string
		Args                       []string
		TerminationMessagePolicy   string
		Ports                      []struct {
			Name          string
			ContainerPort int
		}
		EnvFrom []envSource
		Env     []struct {
			Name, Value string
			ValueFrom   struct {
				FieldRef                      struct{ FieldPath string }
				ConfigMapKeyRef, SecretKeyRef struct{ Name, Key string }
				ResourceFieldRef              struct{ Resource, Divisor string }
			}
		}
		StartupProbe    struct{ Exec struct{ Command []string } }
		SecurityContext security
		VolumeMounts    []struct {
			Name, MountPath, SubPath string
			ReadOnly                 bool
		}
	}
	security struct {
		RunAsUser, RunAsGroup  *int
		ReadOnlyRootFilesystem bool
	}
	volume struct {
		Name        string
		EmptyDir    *struct{ Medium string }
		ConfigMap   *named
		Secret      *struct{ SecretName string }
		DownwardAPI downwardAPI
		Projected   struct{ Sources []projection }
	}
	projection struct {
		Secret              *named
		DownwardAPI         downwardAPI
		ServiceAccountToken *struct{ Path, Audience string }
	}
	downwardAPI struct {
		Items []struct {
			Path     string
			FieldRef struct{ FieldPath string }
		}
	}
	envSource struct {
		SecretRef named `json:"secretRef"`
	}
	named struct {
		Name string `json:"name"`
	}
)

func specOf(t *testing.T, pod string) podSpec {
	t.Helper()
	return lab.Decode[struct{ Spec podSpec }](t, pod).Spec
}

// volume returns the volume of this name, or one with no name.
func (s podSpec) volume(name string) volume {
	for _, v := range s.Volumes {
		if v.Name == name {
			return v
		}
	}
	return volume{}
}

// variables maps each name in env to its plain value.
func (c containerSpec) variables() map[string]string {
	variables := map[string]string{}
	for _, v := range c.Env {
		variables[v.Name] = v.Value
	}
	return variables
}

// mounts maps each path to the name of its volume.
func (c containerSpec) mounts() map[string]string {
	mounts := map[string]string{}
	for _, m := range c.VolumeMounts {
		mounts[m.MountPath] = m.Name
	}
	return mounts
}
