import {
  allow,
  ConfigMap,
  defineReconciler,
  EndpointSlice,
  Ingress,
  IngressClass,
  Namespace,
  onceLoaded,
  Secret,
  Service,
} from '../../../streams/index.ts';
import { Policy } from './model/policy.ts';
import { flagsSchema, settingsFromRoutingFlags, settingsSchema } from './settings.ts';

export const nginx = defineReconciler({
  section: 'nginx',
  summary: 'Serves Ingresses with an NGINX that every replica runs.',
  settings: settingsSchema,
  concurrency: 32,
  runsOn: 'every-replica',
  rules: allow(['read'], ConfigMap, EndpointSlice, Ingress, IngressClass, Namespace, Policy, Secret, Service),
  flags: flagsSchema,
  fromFlags: (flags) => ({
    required: flags.nginxHttpAddress !== undefined,
    settings: {
      ...settingsFromRoutingFlags(flags),
      defaultTlsSecret: flags.defaultServerTlsSecret ?? flags.defaultSslCertificate,
      wildcardTlsSecret: flags.wildcardTlsSecret,
    },
  }),
  run: (runtime) => onceLoaded(runtime, async () => (await import('./pipeline.ts')).nginxPipeline(runtime)),
});
