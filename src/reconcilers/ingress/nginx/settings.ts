import * as z from 'zod';
import {
  addressSchema,
  durationSchema,
  referenceSchema,
  runFlags,
  scopeFields,
  switchFlag,
  textValue,
  type Address,
} from '../../../streams/index.ts';
import { debounceFields, grantFields, namespacesOrAll } from '../groups/index.ts';
import { nginxFlags, referenceFlag, settingsFromNginxFlags, unlessEmpty } from '../nginx-flags.ts';
import { limitsSchema } from './plan/limits.ts';

const targetGrantSchema = z.object({
  namespaces: namespacesOrAll
    .min(1)
    .describe('The namespaces whose Ingresses may use them. `*` stands for all.'),
  targets: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(
          /^(\*|(\*\.)?[a-z0-9][a-z0-9.-]*|[a-z0-9-]+\/(\*|[a-z0-9-]+))$/,
          'must be a host, *.SUFFIX, NAMESPACE/SERVICE, NAMESPACE/* or *',
        ),
    )
    .min(1)
    .describe(
      'Services as `NAMESPACE/NAME` or `NAMESPACE/*`, and outside hosts by name or as `*.SUFFIX`. `*` stands for all.',
    ),
});

export type TargetGrant = z.output<typeof targetGrantSchema>;

export const settingsSchema = z.object({
  ingressClass: z
    .string()
    .trim()
    .min(1)
    .optional()
    .describe(
      "Only this IngressClass. By default, every class of Weir's or of the NGINX Ingress Controller. A class of ingress-nginx must be named here.",
    ),
  watchIngressWithoutClass: z
    .boolean()
    .default(false)
    .describe('Also serve the Ingresses that name no class.'),
  configMap: referenceSchema
    .optional()
    .describe('Gives the defaults for annotations, and listener settings.'),
  defaultTlsSecret: referenceSchema.optional().describe('The certificate for hosts that no Ingress names.'),
  wildcardTlsSecret: referenceSchema
    .optional()
    .describe('The certificate for TLS entries with no `secretName`.'),
  allowExternalName: z
    .boolean()
    .default(false)
    .describe(
      'Let an ExternalName Service be a backend. It can point NGINX at anything that NGINX can reach.',
    ),
  minionNamespaces: namespacesOrAll
    .default([])
    .describe('Namespaces whose minions may attach to any master. `*` stands for all.'),
  ...grantFields,
  targetGrants: z
    .array(targetGrantSchema)
    .default([])
    .describe(
      "Lets an `auth-url` or a mirror lead to another namespace's Service or guarded route, or out of the cluster.",
    ),
  namespaceLimits: limitsSchema
    .prefault({})
    .describe('The most that the Ingresses of one namespace may have in all.'),
  // The debounce is short because planning a host is cheap, and the supervisor batches reloads.
  ...debounceFields('2ms', '500ms'),
  ...scopeFields,
});

export type Settings = z.output<typeof settingsSchema>;

/** The flags that decide how Ingresses are routed, which `weir check` takes too. */
export const routingFlags = nginxFlags.extend({
  configmap: referenceFlag.meta({
    value: 'namespace/name',
    description: "ingress-nginx's name for --nginx-configmaps",
  }),
  watchIngressWithoutClass: switchFlag('also serve the Ingresses that name no class'),
  allowExternalName: switchFlag('let ExternalName Services be NGINX backends'),
  minionNamespaces: unlessEmpty(textValue.list(namespacesOrAll)).meta({
    value: 'names',
    description: 'namespaces whose minions may attach to any master, or *',
  }),
});

export function settingsFromRoutingFlags(
  flags: z.output<typeof routingFlags>,
): z.input<typeof settingsSchema> {
  const {
    allowExternalName,
    minionNamespaces,
    watchIngressWithoutClass,
    configmap,
    nginxConfigmaps = configmap,
  } = flags;
  return {
    ...settingsFromNginxFlags({ ...flags, nginxConfigmaps }),
    allowExternalName,
    minionNamespaces,
    watchIngressWithoutClass,
  };
}

export const DEFAULT_HTTP_ADDRESS: Address = addressSchema.parse(':8000');

const listenSchema = addressSchema.refine(({ port }) => port > 0, 'needs a port other than 0');

const extraPorts = (scheme: string, annotation: string): z.ZodType<number[] | undefined> =>
  unlessEmpty(textValue.list(z.array(textValue.integer(1, 65_535)))).meta({
    value: 'ports',
    description: `more ports on which NGINX serves ${scheme}, for nginx.org/${annotation}`,
  });

export const flagsSchema = routingFlags.extend({
  defaultServerTlsSecret: referenceFlag.meta({
    value: 'namespace/name',
    description: 'the certificate for hosts that no Ingress names',
  }),
  defaultSslCertificate: referenceFlag.meta({
    value: 'namespace/name',
    description: "ingress-nginx's name for --default-server-tls-secret",
  }),
  wildcardTlsSecret: referenceFlag.meta({
    value: 'namespace/name',
    description: 'the certificate for TLS entries with no secretName',
  }),
  nginxBinary: z
    .string()
    .min(1)
    .default('nginx')
    .meta({ value: 'file', description: 'NGINX 1.30 or later (default: nginx, on the PATH)' }),
  nginxCrypt: switchFlag(
    'whether that NGINX was built with crypt(), which bcrypt and SHA-crypt passwords need (default: true, and false in the chart)',
    true,
  ),
  nginxHttpAddress: listenSchema.optional().meta({
    value: 'host:port',
    description:
      'where NGINX serves HTTP (default: :8000); if given, the process is not ready until NGINX serves',
  }),
  nginxHttpsAddress: listenSchema
    .prefault(':8443')
    .meta({ value: 'host:port', description: 'where NGINX serves HTTPS (default: :8443)' }),
  nginxExtraHttpPorts: extraPorts('HTTP', 'listen-ports'),
  nginxExtraHttpsPorts: extraPorts('HTTPS', 'listen-ports-ssl'),
  nginxAccessLog: switchFlag("print NGINX's access log (default: true)", true),
  nginxWorkers: z.coerce.number().int().min(1).max(256).optional().meta({
    value: 'number',
    description: "NGINX's worker processes (default: the CPU limit, and at most 8)",
  }),
  nginxWorkerShutdownTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be above 0')
    .optional()
    .meta({
      value: 'duration',
      description: 'how long connections may stay open after a reload (default: 10m)',
    }),
  // The process's own flag. It keeps apart the records of two installs in one namespace.
  configName: runFlags.shape.configName,
  nginxShutdownDelay: durationSchema.prefault('5s').meta({
    value: 'duration',
    description: 'how long NGINX takes new connections after readiness fails (default: 5s)',
  }),
});

export type Flags = z.output<typeof flagsSchema>;
