import * as z from 'zod';
import { textValue } from '../../../../streams/index.ts';
import type { Action } from '../model.ts';
import { json, type AlbAnnotations } from './annotations.ts';

/** Exactly one of `arn`, `name` and `service` is set. */
export interface Destination {
  readonly arn?: string;
  readonly name?: string;
  readonly service?: string;
  readonly port?: string | number;
  readonly weight?: number;
}

/** A redirect or fixed response, or a forward whose destinations have yet to be resolved. */
export type BackendAction =
  | { readonly action: Action }
  | { readonly destinations: readonly Destination[]; readonly stickySeconds?: number };

const text = z.union([z.string(), z.int()]).transform(String);
const arn = z.string().trim().startsWith('arn:').optional();

const destinationSchema = z
  .object({
    targetgrouparn: arn,
    targetgroupname: z.string().optional(),
    servicename: z.string().optional(),
    serviceport: text.transform((port) => (/^\d+$/.test(port) ? Number(port) : port)).optional(),
    weight: z.int().min(0).max(999).optional(),
  })
  .transform(
    ({ targetgrouparn: arn, targetgroupname: name, servicename: service, serviceport: port, weight }) => ({
      arn,
      name,
      service,
      port,
      weight,
    }),
  )
  .refine(
    ({ arn, name, service, port }) => [arn, name, service].filter(Boolean).length === 1 && (!service || port),
    'needs one of targetGroupARN, targetGroupName, or serviceName with servicePort',
  );

const forwardSchema = z.object({
  targetgroups: z
    .array(destinationSchema)
    .min(1)
    .max(5)
    .refine(
      (all) => all.length === 1 || all.every(({ weight }) => weight !== undefined),
      'each needs a weight',
    ),
  targetgroupstickinessconfig: z
    .object({ enabled: z.boolean().optional(), durationseconds: z.int().min(1).max(604_800).optional() })
    .refine(({ enabled, durationseconds }) => !enabled || durationseconds, 'needs durationSeconds')
    .optional(),
});

const responseSchema = z
  .object({
    statuscode: text.pipe(z.string().regex(/^[245]\d\d$/, 'must be 2XX, 4XX or 5XX')),
    contenttype: textValue
      .choice(['text/plain', 'text/css', 'text/html', 'application/javascript', 'application/json'])
      .optional(),
    messagebody: z.string().max(1024).optional(),
  })
  .transform(({ statuscode: StatusCode, contenttype: ContentType, messagebody: MessageBody }): Action => ({
    Type: 'fixed-response',
    FixedResponseConfig: { StatusCode, ContentType, MessageBody },
  }));

const redirectSchema = z
  .object({
    protocol: textValue.choice(['HTTP', 'HTTPS', '#{protocol}']),
    host: text,
    port: text,
    path: text,
    query: text,
  })
  .partial()
  .extend({ statuscode: textValue.choice(['HTTP_301', 'HTTP_302']) })
  .transform(({ statuscode, protocol, host, port, path, query }): Action => ({
    Type: 'redirect',
    RedirectConfig: {
      StatusCode: statuscode,
      Protocol: protocol,
      Host: host,
      Port: port,
      Path: path,
      Query: query,
    },
  }));

const actionSchema = json(
  z
    .object({
      type: textValue.choice(['fixed-response', 'redirect', 'forward']),
      fixedresponseconfig: responseSchema.optional(),
      redirectconfig: redirectSchema.optional(),
      forwardconfig: forwardSchema.optional(),
      targetgrouparn: arn,
      targetgroupname: z.string().optional(),
    })
    .transform(
      (
        { type, forwardconfig, targetgrouparn: arn, targetgroupname: name, ...given },
        context,
      ): BackendAction => {
        const action = type === 'redirect' ? given.redirectconfig : given.fixedresponseconfig;
        if (type !== 'forward' && action) return { action };
        if (type === 'forward' && forwardconfig) {
          const { enabled, durationseconds } = forwardconfig.targetgroupstickinessconfig ?? {};
          return {
            destinations: forwardconfig.targetgroups,
            stickySeconds: enabled ? durationseconds : undefined,
          };
        }
        if (type === 'forward' && (arn || name)) return { destinations: [arn ? { arn } : { name }] };
        context.addIssue(`lacks the configuration for its type, ${type}`);
        return z.NEVER;
      },
    ),
);

export function annotatedAction(annotations: AlbAnnotations, name: string): BackendAction | undefined {
  return annotations.get(`actions.${name}`, actionSchema);
}
