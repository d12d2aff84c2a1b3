/** Creates the WeirConfig. It applies it, because the API server holds a create for 2 s while the kind's CRD is new. */
export function firstConfig(box, spec) {
  return box.apply({
    apiVersion: 'kube-weir.dev/v1alpha1',
    kind: 'WeirConfig',
    metadata: { name: 'default' },
    spec,
  });
}
