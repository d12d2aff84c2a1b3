// @kubernetes/client-node, with its informer and generated clients.
import * as k8s from '@kubernetes/client-node';
import { ingressStatusJob } from './job.js';

const config = new k8s.KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(k8s.CoreV1Api);
const networking = config.makeApiClient(k8s.NetworkingV1Api);
const asMergePatch = k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.MergePatch);

const job = ingressStatusJob(({ metadata: { name, namespace } }, status) =>
  networking.patchNamespacedIngressStatus({ name, namespace, body: { status } }, asMergePatch),
);

function follow(path, list, onObject, onDelete = () => {}) {
  const informer = k8s.makeInformer(config, path, list);
  informer.on('add', onObject);
  informer.on('update', onObject);
  informer.on('delete', onDelete);
  informer.on('error', () => setTimeout(() => informer.start(), 1000));
  return informer.start();
}

await Promise.all([
  follow(
    '/api/v1/namespaces/default/configmaps',
    () => core.listNamespacedConfigMap({ namespace: 'default' }),
    job.configure,
  ),
  follow(
    '/apis/networking.k8s.io/v1/ingresses',
    () => networking.listIngressForAllNamespaces(),
    job.put,
    job.remove,
  ),
]);
console.log('synced');
