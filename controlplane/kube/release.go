package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

const (
	// relayContainer is the name of the relay's container, as opposed to a sidecar's.
	relayContainer = "relay"
	// releaseTimeout is a lease's length. A release that fails is not tried again, as the lease does the same.
	releaseTimeout = 5 * time.Second
)

// release forgets the relays that ran in a pod and have ended.
func (c *Cluster) release(ctx context.Context, relays *registry.Registry, pod *corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	for _, relay := range relays.Relays() {
		if !hasEnded(relay.Relay, pod) {
			continue
		}
		c.log.Info("releasing the members of a relay whose container has ended", "relay", relay.ID, "pod", pod.Name, "members", relay.Members)
		if err := relays.Forget(ctx, relay.ID); err != nil {
			c.log.Warn("the release is left to the relay's lease", "relay", relay.ID, "error", err)
		}
	}
}

// hasEnded takes only the kubelet's word. A pod that is missing, or was deleted by force, may well be running.
//
// A restarted container is a new relay in the same pod, which starts after the old one's end. Both times are by the
// node's clock, and the end is rounded down, so the new relay is never taken for the old.
func hasEnded(relay registry.Relay, pod *corev1.Pod) bool {
	if relay.Instance != string(pod.UID) {
		return false
	}
	for _, container := range pod.Status.ContainerStatuses {
		for _, end := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if container.Name == relayContainer && end != nil && relay.Started.Before(end.FinishedAt.Time) {
				return true
			}
		}
	}
	return false
}
