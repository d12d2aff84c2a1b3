import { defer } from 'rxjs';
import {
  allow,
  defineReconciler,
  EndpointSlice,
  Ingress,
  IngressClass,
  mutating,
  Namespace,
  Node,
  onceLoaded,
  Pod,
  Secret,
  Service,
} from '../../../streams/index.ts';
import { IngressClassParams } from './manifests/params.ts';
import { INJECT_LABEL } from './names.ts';
import { settingsSchema, type Section } from './settings.ts';
import { TargetGroupBinding } from './target-group-bindings/kind.ts';

/** It fails open: while no replica answers, pods are created without gates. */
const injectGates = mutating(
  Pod,
  async (pod, { settings, reconcilerDryRun, live }) => {
    const section = settings as Section | undefined;
    // In a dry run nothing would open the gates.
    if (!section?.injectReadinessGates || reconcilerDryRun) return undefined;
    const { withGates } = await import('./gates/inject.ts');
    return withGates(pod, section, live);
  },
  {
    operations: ['CREATE'],
    failurePolicy: 'Ignore',
    timeoutSeconds: 5,
    namespaceSelector: { matchLabels: { [INJECT_LABEL]: 'enabled' } },
  },
);

export const alb = defineReconciler({
  section: 'alb',
  summary: 'Deploys AWS load balancers for groups of Ingresses, and for Services.',
  settings: settingsSchema,
  concurrency: 4,
  rules: [
    ...allow(['read'], EndpointSlice, IngressClass, IngressClassParams, Namespace, Node, Secret),
    ...allow(['read', 'status'], Pod),
    ...allow(['read', 'patch', 'status'], Ingress, Service, TargetGroupBinding),
  ],
  crds: { family: 'alb', kinds: [IngressClassParams] },
  webhooks: [injectGates],
  run: (runtime) =>
    onceLoaded(runtime, async () => {
      const [{ albPipeline }, { connect }] = await Promise.all([
        import('./pipeline.ts'),
        import('./aws/sdk.ts'),
      ]);
      return defer(() => albPipeline(runtime, connect()));
    }),
});
