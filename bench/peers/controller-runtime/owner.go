package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const secretNameIndex = "secretName"

var (
	siteVersion = schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	sitesFlag   = flag.Int64("sites", 2000, "how many Sites to reconcile before saying so")
)

type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Image      string `json:"image"`
		SecretName string `json:"secretName"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitempty"`
}

type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Site `json:"items"`
}

func (s *Site) DeepCopyObject() runtime.Object {
	copied := *s
	s.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &copied
}

func (l *SiteList) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = make([]Site, len(l.Items))
	for i := range l.Items {
		copied.Items[i] = *l.Items[i].DeepCopyObject().(*Site)
	}
	return &copied
}

func init() { jobs["owner"] = ownChildren }

// ownChildren applies three children for each Site. Its predicates keep its own creations and status from waking it.
func ownChildren(ctx context.Context, config *rest.Config) error {
	scheme.Scheme.AddKnownTypes(siteVersion, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme.Scheme, siteVersion)
	manager, err := newManager(config, ctrl.Options{Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()}})
	if err != nil {
		return err
	}
	err = manager.GetFieldIndexer().IndexField(ctx, &Site{}, secretNameIndex, func(site client.Object) []string {
		return []string{site.(*Site).Spec.SecretName}
	})
	if err != nil {
		return err
	}

	kube := manager.GetClient()
	readersOf := func(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
		var sites SiteList
		if kube.List(ctx, &sites, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretNameIndex: secret.GetName()}) == nil {
			for i := range sites.Items {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&sites.Items[i])})
			}
		}
		return requests
	}
	notCreated := builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})
	err = ctrl.NewControllerManagedBy(manager).
		For(&Site{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&apps.Deployment{}, notCreated).
		Owns(&core.Service{}, notCreated).
		Owns(&core.ConfigMap{}, notCreated).
		Watches(&core.Secret{}, handler.EnqueueRequestsFromMapFunc(readersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(reconcile.AsReconciler(kube, &siteOwner{Client: kube}))
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

type siteOwner struct {
	client.Client
	seen  sync.Map
	count atomic.Int64
}

func (r *siteOwner) Reconcile(ctx context.Context, site *Site) (ctrl.Result, error) {
	var secret core.Secret
	if err := r.Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: site.Spec.SecretName}, &secret); err != nil {
		return ctrl.Result{}, err
	}
	for _, child := range childrenOf(site, fmt.Sprintf("%x", sha256.Sum256(secret.Data["token"]))) {
		if err := r.Apply(ctx, child, client.FieldOwner("site"), client.ForceOwnership); err != nil {
			return ctrl.Result{}, err
		}
	}
	if _, isKnown := r.seen.LoadOrStore(site.UID, true); !isKnown && r.count.Add(1) == *sitesFlag {
		fmt.Println("synced")
	}

	before := site.DeepCopyObject().(*Site)
	site.Status.ObservedGeneration = site.Generation
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready", ObservedGeneration: site.Generation}
	if !meta.SetStatusCondition(&site.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Patch(ctx, site, client.MergeFrom(before))
}

func childrenOf(site *Site, checksum string) []runtime.ApplyConfiguration {
	name, namespace := site.Name, site.Namespace
	labels := map[string]string{"site": name}
	owner := metaac.OwnerReference().WithAPIVersion(siteVersion.String()).WithKind("Site").WithName(name).WithUID(site.UID).WithController(true)
	template := coreac.PodTemplateSpec().WithLabels(labels).WithAnnotations(map[string]string{"checksum": checksum}).
		WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("main").WithImage(site.Spec.Image)))
	return []runtime.ApplyConfiguration{
		coreac.ConfigMap(name, namespace).WithOwnerReferences(owner).WithData(map[string]string{"image": site.Spec.Image}),
		coreac.Service(name, namespace).WithOwnerReferences(owner).
			WithSpec(coreac.ServiceSpec().WithClusterIP("None").WithSelector(labels).WithPorts(coreac.ServicePort().WithPort(80))),
		appsac.Deployment(name, namespace).WithOwnerReferences(owner).
			WithSpec(appsac.DeploymentSpec().WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).WithTemplate(template)),
	}
}
