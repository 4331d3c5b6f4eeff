package kube

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

type object interface {
	runtime.Object
	metav1.Object
}

var errListing = errors.New("it has not yet listed the namespace")

// A mirror holds this installation's objects of one kind in one namespace, and follows them by a watch.
type mirror[T object] struct {
	source   *cache.ListWatch
	informer cache.SharedIndexInformer
}

// newMirror calls changed for each object that comes, changes or goes, once it runs.
func newMirror[T object](source *cache.ListWatch, example T, changed func(object T, gone bool)) *mirror[T] {
	m := &mirror[T]{source: source, informer: cache.NewSharedIndexInformer(source, example, 0, nil)}
	// This fails only for an informer that has stopped.
	_, _ = m.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { changed(added.(T), false) },
		UpdateFunc: func(_, updated any) { changed(updated.(T), false) },
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				deleted = missed.Obj
			}
			changed(deleted.(T), true)
		},
	})
	return m
}

// get returns nil for an object that it does not have. That is not sure until it has had them all.
func (m *mirror[T]) get(name cache.ObjectName) (found T, sure bool) {
	synced := m.informer.HasSynced()
	item, exists, _ := m.informer.GetStore().GetByKey(name.String()) // This store cannot fail.
	found, _ = item.(T)
	return found, exists || synced
}

// whyUnsure asks anew, as the informer's last failure can be a minute old, and its cause long gone.
func (m *mirror[T]) whyUnsure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiPatience)
	defer cancel()
	_, err := m.source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	return cmp.Or(err, errListing)
}
