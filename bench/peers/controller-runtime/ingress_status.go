package main

import (
	"context"
	"flag"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

var (
	selectorFlag = flag.String("selector", "", "only Ingresses with these labels")
	electFlag    = flag.Bool("elect", false, "elect a leader, with warm-up and release on shutdown")
	addressKey   = client.ObjectKey{Namespace: "default", Name: "nginx-config"}
)

func init() { jobs["ingress-status"] = ingressStatus }

func ingressStatus(ctx context.Context, config *rest.Config) error {
	selector, err := labels.Parse(*selectorFlag)
	if err != nil {
		return err
	}
	manager, err := newManager(config, ctrl.Options{
		LeaderElection:                *electFlag,
		LeaderElectionID:              "peer",
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&networking.Ingress{}: {Label: selector},
				&core.ConfigMap{}:     {Field: fields.OneTermEqualSelector("metadata.name", addressKey.Name)},
			},
		},
	})
	if err != nil {
		return err
	}
	for _, kind := range []client.Object{&networking.Ingress{}, &core.ConfigMap{}} {
		if _, err := manager.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}

	kube := manager.GetClient()
	// A new address wakes every Ingress, at low priority so that a new one goes ahead of them.
	everyIngress := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
		var ingresses networking.IngressList
		if kube.List(ctx, &ingresses, client.UnsafeDisableDeepCopy) != nil {
			return
		}
		requests := make([]ctrl.Request, len(ingresses.Items))
		for i := range ingresses.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&ingresses.Items[i])
		}
		queue.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: ptr.To(handler.LowPriority)}, requests...)
	}
	onAddress := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		informer, err := manager.GetCache().GetInformer(ctx, &core.ConfigMap{})
		if err != nil {
			return err
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			UpdateFunc: func(_, _ any) { everyIngress(ctx, queue) },
		})
		return err
	})
	err = ctrl.NewControllerManagedBy(manager).
		For(&networking.Ingress{}).
		WatchesRawSource(onAddress).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, EnableWarmup: ptr.To(true)}).
		Complete(reconcile.AsReconciler(kube, publisher{kube}))
	if err != nil {
		return err
	}
	return start(ctx, manager)
}

type publisher struct{ client.Client }

func (p publisher) Reconcile(ctx context.Context, ingress *networking.Ingress) (ctrl.Result, error) {
	var settings core.ConfigMap
	if err := p.Get(ctx, addressKey, &settings); err != nil {
		return ctrl.Result{}, err
	}
	wanted := []networking.IngressLoadBalancerIngress{{IP: settings.Data["external-status-address"]}}
	if ptr.Deref(ingress.Spec.IngressClassName, "") != "nginx" || equality.Semantic.DeepEqual(wanted, ingress.Status.LoadBalancer.Ingress) {
		return ctrl.Result{}, nil
	}
	ingress.Status.LoadBalancer.Ingress = wanted
	return ctrl.Result{}, client.IgnoreNotFound(p.Status().Update(ctx, ingress))
}
