// Package kube is all that the control plane knows of Kubernetes. It recognises relays by their ServiceAccount's
// token, releases the members of a relay whose container has ended, and tells Kubernetes which relay is the
// cheapest to remove.
//
// It needs to create TokenReviews, and to list, watch and patch pods in the relays' namespace. While the API server
// is down, known relays are still recognised, and leases find the dead ones.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

// callsPerSecond lets a hundred relays attach within seconds. Reviews and pods each have this much, so a flood of
// false tokens reaches neither the API server nor the work on pods.
const callsPerSecond = 50

// Config says which pods are the relays.
type Config struct {
	account, selector, audience string
}

// NewConfig returns the default settings, and adds the flags that change them.
func NewConfig(flags *pflag.FlagSet) *Config {
	c := new(Config)
	flags.StringVar(&c.account, "kube-relay-account", "", "NAMESPACE/NAME of the relays' ServiceAccount, when running in Kubernetes")
	flags.StringVar(&c.selector, "kube-relay-selector", "", "label selector of the relays' pods in that namespace")
	flags.StringVar(&c.audience, "kube-audience", "lanyard-control", "audience of the relays' tokens")
	return c
}

// Enabled reports whether the control plane was told to use Kubernetes.
func (c *Config) Enabled() bool { return c.account != "" || c.selector != "" }

// Cluster is the Kubernetes cluster in which this process runs.
type Cluster struct {
	log       *slog.Logger
	namespace string
	selector  string
	core      coreclient.CoreV1Interface
	tokens    *tokens
}

// New returns the cluster without calling it, so that a replica can start while the API server is down.
func New(cfg *Config, log *slog.Logger) (*Cluster, error) {
	namespace, account, _ := strings.Cut(cfg.account, "/")
	if namespace == "" || account == "" {
		return nil, fmt.Errorf("--kube-relay-account is %q; want NAMESPACE/NAME", cfg.account)
	}
	if selector, err := labels.Parse(cfg.selector); err != nil || selector.Empty() {
		return nil, fmt.Errorf("--kube-relay-selector is %q; want a label selector such as app=relay", cfg.selector)
	}
	if cfg.audience == "" {
		return nil, errors.New("--kube-audience cannot be empty")
	}
	server, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("the --kube-* flags need a pod with a ServiceAccount token: %w", err)
	}
	server.QPS, server.Burst = callsPerSecond, callsPerSecond
	core, err := coreclient.NewForConfig(server)
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	authentication, err := authenticationclient.NewForConfig(server)
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	return &Cluster{
		log: log, namespace: namespace, selector: cfg.selector, core: core,
		tokens: newTokens(authentication.TokenReviews(), "system:serviceaccount:"+namespace+":"+account, cfg.audience),
	}, nil
}

// IdentifyRelay reports whether a token is a relay's, and the UID of its pod. An error is a passing fault.
func (c *Cluster) IdentifyRelay(ctx context.Context, token string) (instance string, ok bool, err error) {
	instance, err = c.tokens.identify(ctx, token)
	return instance, instance != "", err
}

// Run follows the relays' pods until ctx ends.
func (c *Cluster) Run(ctx context.Context, relays *registry.Registry) error {
	ctx = logr.NewContextWithSlogLogger(ctx, c.log) // for client-go's own messages
	changed := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			c.release(ctx, relays, pod)
		}
	}
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(c.core.RESTClient(), "pods", c.namespace,
			func(options *metav1.ListOptions) { options.LabelSelector = c.selector }),
		ObjectType: new(corev1.Pod),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: changed,
		},
	})
	var wg sync.WaitGroup
	wg.Go(func() { informer.RunWithContext(ctx) })
	wg.Go(func() { c.keepCosts(ctx, relays, pods) })
	wg.Wait()
	return nil
}
