package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

const apiPatience = 15 * time.Second

type resourceKind string

const pods, secrets, events resourceKind = "pods", "secrets", "events"

// API is a cluster's core API. client-go's own clientset would register every other group too, at each start of
// this program.
type API struct{ client *rest.RESTClient }

// Connect reads a kubeconfig. With no path, that is what kubectl would read, or else the pod's service account.
func Connect(kubeconfig, version string, log *slog.Logger) (*API, error) {
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is known: give --kubeconfig FILE, or run the agent in a pod with a service account")
	} else if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS, config.Burst = "outlast/"+version, 100, 200
	client, err := rest.RESTClientFor(config)
	return &API{client}, err
}

func request(r *rest.Request, kind resourceKind, namespace string) *rest.Request {
	return r.Resource(string(kind)).Namespace(namespace).Timeout(apiPatience)
}

// pod returns nil if there is none.
func (a *API) pod(ctx context.Context, name cache.ObjectName) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := request(a.client.Get(), pods, name.Namespace).Name(name.Name).Do(ctx).Into(pod); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return pod, nil
}

// create fills in the object as it was stored.
func (a *API) create(ctx context.Context, kind resourceKind, namespace string, object runtime.Object) error {
	return request(a.client.Post(), kind, namespace).Body(object).Do(ctx).Into(object)
}

// delete spares another object that has taken the name. Zero seconds of grace means the object's own.
func (a *API) delete(ctx context.Context, kind resourceKind, object metav1.Object, grace int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
	if grace > 0 {
		options.GracePeriodSeconds = &grace
	}
	err := request(a.client.Delete(), kind, object.GetNamespace()).Name(object.GetName()).Body(options).Do(ctx).Error()
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// lastWarning returns the latest of a pod's warnings, or "". Some causes, such as a missing volume, show nowhere else.
func (a *API) lastWarning(ctx context.Context, pod *corev1.Pod) string {
	selector := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}.String()
	list := &corev1.EventList{}
	if request(a.client.Get(), events, pod.Namespace).Param("fieldSelector", selector).Do(ctx).Into(list) != nil || len(list.Items) == 0 {
		return ""
	}
	last := slices.MaxFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return last.Reason + ": " + sentence(last.Message)
}

func (a *API) listWatch(kind resourceKind, namespace, installation string) *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(a.client, string(kind), namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = installationLabel + "=" + installation
	})
}
