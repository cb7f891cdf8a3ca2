// Package charts tests what the Helm chart renders. Package e2e/cluster tests it on a cluster.
package charts

import (
	"bytes"
	"errors"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

const component = "app.kubernetes.io/component"

// objects is a rendered chart. Kinds that Kubernetes itself does not define are unstructured.
type objects []runtime.Object

func helmTemplate(values string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("../scripts/tool", "helm", "template", "lanyard", "./lanyard", "--namespace=games", "--values=-")
	cmd.Stdin, cmd.Stderr = strings.NewReader(values), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(stderr.String()))
	}
	return string(out), nil
}

// render fails on a field that is unknown, repeated or of the wrong type.
func render(t *testing.T, values string) (all objects) {
	t.Helper()
	text, err := helmTemplate(values)
	if err != nil {
		t.Fatal(err)
	}
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := strict.Decode([]byte(document), nil, nil)
		if runtime.IsNotRegisteredError(err) {
			object = new(unstructured.Unstructured)
			err = yaml.UnmarshalStrict([]byte(document), object)
		}
		if err != nil {
			t.Fatalf("%v in\n%s", err, document)
		}
		all = append(all, object)
	}
	return all
}

func every[T metav1.Object](all objects) (found []T) {
	for _, object := range all {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func named[T metav1.Object](t *testing.T, all objects, name string) (none T) {
	t.Helper()
	for _, object := range every[T](all) {
		if object.GetName() == name {
			return object
		}
	}
	t.Fatalf("there is no %T named %s", none, name)
	return none
}

// pods returns the spec of each component's pods.
func (all objects) pods() map[string]corev1.PodSpec {
	pods := map[string]corev1.PodSpec{}
	for _, object := range all {
		switch o := object.(type) {
		case *appsv1.Deployment:
			pods[o.Labels[component]] = o.Spec.Template.Spec
		case *appsv1.StatefulSet:
			pods[o.Labels[component]] = o.Spec.Template.Spec
		case *corev1.Pod:
			pods[o.Labels[component]] = o.Spec
		}
	}
	return pods
}

// secretsOf returns each SECRET/KEY that a pod can read, with * for all of a Secret's keys.
func secretsOf(pod corev1.PodSpec) (found []string) {
	add := func(secret string, items []corev1.KeyToPath) {
		if len(items) == 0 {
			found = append(found, secret+"/*")
		}
		for _, item := range items {
			found = append(found, secret+"/"+item.Key)
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			add(volume.Secret.SecretName, volume.Secret.Items)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				add(source.Secret.Name, source.Secret.Items)
			}
		}
	}
	for _, env := range pod.Containers[0].Env {
		if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil {
			found = append(found, from.SecretKeyRef.Name+"/"+from.SecretKeyRef.Key)
		}
	}
	return found
}
