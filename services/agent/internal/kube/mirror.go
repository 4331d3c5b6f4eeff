package kube

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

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
	informer cache.SharedIndexInformer
	failure  atomic.Pointer[error]
}

// newMirror calls changed for each object that comes, changes or goes, once it runs.
func newMirror[T object](source cache.ListerWatcher, example T, changed func(object T, gone bool)) *mirror[T] {
	m := &mirror[T]{informer: cache.NewSharedIndexInformer(source, example, 0, nil)}
	// These two fail only for an informer that has been started.
	_ = m.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		m.failure.Store(&err)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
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

// get returns nil for an object that it does not have. Until it has had them all, that is a failure too.
func (m *mirror[T]) get(name cache.ObjectName) (found T, err error) {
	synced := m.informer.HasSynced()
	item, exists, err := m.informer.GetStore().GetByKey(name.String())
	if !exists && !synced {
		err = *cmp.Or(m.failure.Load(), &errListing)
	}
	found, _ = item.(T)
	return found, err
}
