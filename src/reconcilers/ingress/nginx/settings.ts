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

export const settingsSchema = z.object({
  ingressClass: z
    .string()
    .trim()
    .min(1)
    .optional()
    .describe('Only this IngressClass. By default, every class with an NGINX controller name.'),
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
  allowExternalName: switchFlag('let ExternalName Services be NGINX backends'),
  minionNamespaces: unlessEmpty(textValue.list(namespacesOrAll)).meta({
    value: 'names',
    description: 'namespaces whose minions may attach to any master, or *',
  }),
});

export function settingsFromRoutingFlags(
  flags: z.output<typeof routingFlags>,
): z.input<typeof settingsSchema> {
  const { allowExternalName, minionNamespaces } = flags;
  return { ...settingsFromNginxFlags(flags), allowExternalName, minionNamespaces };
}

export const DEFAULT_HTTP_ADDRESS: Address = addressSchema.parse(':8000');

const listenSchema = addressSchema.refine(({ port }) => port > 0, 'needs a port other than 0');

export const flagsSchema = routingFlags.extend({
  defaultServerTlsSecret: referenceFlag.meta({
    value: 'namespace/name',
    description: 'the certificate for hosts that no Ingress names',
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
  nginxHttpAddress: listenSchema.optional().meta({
    value: 'host:port',
    description:
      'where NGINX serves HTTP (default: :8000); if given, the process is not ready until NGINX serves',
  }),
  nginxHttpsAddress: listenSchema
    .prefault(':8443')
    .meta({ value: 'host:port', description: 'where NGINX serves HTTPS (default: :8443)' }),
  nginxAccessLog: switchFlag("print NGINX's access log (default: true)", true),
  nginxWorkers: z.coerce.number().int().min(1).max(256).optional().meta({
    value: 'number',
    description: "NGINX's worker processes (default: the CPU limit, and at most 8)",
  }),
  nginxWorkerShutdownTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be above 0')
    .prefault('10m')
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
