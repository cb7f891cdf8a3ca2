package kube

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

func TestARelayHasEndedOnlyIfItsOwnContainerFinishedAfterItStarted(t *testing.T) {
	end := time.Unix(1_000_000, 0)
	before, after := end.Add(-time.Minute), end.Add(300*time.Millisecond)
	finished := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(end)}}
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}}
	for _, c := range []struct {
		name, instance string
		started        time.Time
		container      corev1.ContainerStatus
		want           bool
	}{
		{"ended", "uid", before, corev1.ContainerStatus{Name: "relay", State: finished}, true},
		{"restarted since", "uid", before, corev1.ContainerStatus{Name: "relay", LastTerminationState: finished}, true},
		{"successor", "uid", after, corev1.ContainerStatus{Name: "relay", LastTerminationState: finished}, false},
		{"successor not yet reported", "uid", after, corev1.ContainerStatus{Name: "relay", State: finished}, false},
		{"running", "uid", before, corev1.ContainerStatus{Name: "relay"}, false},
		{"lost sight of", "uid", before, corev1.ContainerStatus{Name: "relay", State: lost}, false},
		{"sidecar ended", "uid", before, corev1.ContainerStatus{Name: "proxy", State: finished}, false},
		{"another pod's", "other", before, corev1.ContainerStatus{Name: "relay", State: finished}, false},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: "uid"},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c.container}},
		}
		if got := hasEnded(registry.Relay{Instance: c.instance, Started: c.started}, pod); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestOnlyCostsThatAreWrongAreWritten(t *testing.T) {
	pod := func(name, cost string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Annotations: map[string]string{corev1.PodDeletionCost: cost},
		}}
	}
	relay := func(pod string, members int) registry.RelayStatus {
		return registry.RelayStatus{Relay: registry.Relay{Instance: pod}, Members: members}
	}
	leaving := pod("leaving", "9")
	leaving.DeletionTimestamp = new(metav1.Now())

	got := wrongCosts(
		[]registry.RelayStatus{relay("right", 3), relay("grown", 5), relay("leaving", 1), relay("", 7)},
		[]any{pod("right", "3"), pod("grown", "2"), pod("new", ""), pod("crashed", "4"), leaving})
	if want := map[string]string{"grown": "5", "crashed": "0"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
