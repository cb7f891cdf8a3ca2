package kube

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

// costEvery bounds the writes to a busy pod, and is shorter than the 15 s between an autoscaler's decisions.
const costEvery = 10 * time.Second

// keepCosts makes each pod's deletion cost its number of members. A Deployment that shrinks removes the cheapest.
// Every replica does so, and one that finds the work done writes nothing.
func (c *Cluster) keepCosts(ctx context.Context, relays *registry.Registry, pods cache.Store) {
	for tick := time.Tick(costEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if !relays.Healthy() {
			continue // its counts are stale, and would undo those of a replica that reaches etcd
		}
		if err := c.setCosts(ctx, wrongCosts(relays.Relays(), pods.List())); err != nil && ctx.Err() == nil {
			c.log.Warn("scaling down may not remove the emptiest relay", "error", err)
		}
	}
}

// wrongCosts returns the right cost of each pod that has another, by the pod's name.
func wrongCosts(relays []registry.RelayStatus, pods []any) map[string]string {
	members := map[types.UID]int{}
	for _, relay := range relays {
		members[types.UID(relay.Instance)] += relay.Members
	}
	costs := map[string]string{}
	for _, object := range pods {
		pod := object.(*corev1.Pod)
		cost := strconv.Itoa(members[pod.UID])
		if pod.DeletionTimestamp == nil && cost != cmp.Or(pod.Annotations[corev1.PodDeletionCost], "0") {
			costs[pod.Name] = cost
		}
	}
	return costs
}

func (c *Cluster) setCosts(ctx context.Context, costs map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, costEvery)
	defer cancel()
	for pod, cost := range costs {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, corev1.PodDeletionCost, cost)
		_, err := c.core.Pods(c.namespace).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("setting the deletion cost of pod %s: %w", pod, err)
		}
	}
	return nil
}
