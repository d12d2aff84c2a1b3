import { defer } from 'rxjs';
import {
  allow,
  defineReconciler,
  EndpointSlice,
  Ingress,
  IngressClass,
  Namespace,
  Node,
  onceLoaded,
  Pod,
  Secret,
  Service,
} from '../../../streams/index.ts';
import { IngressClassParams } from './manifests/params.ts';
import { settingsSchema } from './settings.ts';
import { TargetGroupBinding } from './target-group-bindings/kind.ts';

export const alb = defineReconciler({
  section: 'alb',
  summary: 'Deploys each group of Ingresses to an AWS Application Load Balancer.',
  settings: settingsSchema,
  concurrency: 4,
  rules: [
    ...allow(['read'], EndpointSlice, IngressClass, IngressClassParams, Namespace, Node, Secret, Service),
    ...allow(['read', 'status'], Pod),
    ...allow(['read', 'patch', 'status'], Ingress, TargetGroupBinding),
  ],
  crds: { family: 'alb', kinds: [IngressClassParams] },
  run: (runtime) =>
    onceLoaded(runtime, async () => {
      const [{ albPipeline }, { connect }] = await Promise.all([
        import('./pipeline.ts'),
        import('./aws/sdk.ts'),
      ]);
      return defer(() => albPipeline(runtime, connect()));
    }),
});
