import * as z from 'zod';
import { InputError, parse, textValue } from '../../../../streams/index.ts';
import { canonicalMutualAuth } from '../canonical.ts';
import type { Protocol } from '../model.ts';
import { listenerName } from '../names.ts';
import { json, jsonPort, type AlbAnnotations } from './annotations.ts';
import type { AwsLookups } from './lookups.ts';
import { asMap, type Params } from './params.ts';
import { attributes as attributesSchema } from './values.ts';

type Option = readonly [name: string, value: string];

export type Ports = ReadonlyMap<number, Protocol>;

/** The one name that upstream reads with capitals. */
export const LISTENER_ATTRIBUTES = /^listener-attributes\.(HTTPS?-[1-9]\d*)$/;

const mutualAuthSchema = json(
  z
    .array(
      z
        .object({
          port: jsonPort,
          mode: textValue.choice(['off', 'passthrough', 'verify']),
          truststore: z.string().trim().optional(),
          ignoreclientcertificateexpiry: z.boolean().optional(),
          advertisetruststorecanames: textValue.choice(['on', 'off']).optional(),
        })
        .refine(
          ({ mode, truststore }) => (mode === 'verify') === !!truststore,
          'needs trustStore with the mode verify, and only then',
        ),
    )
    .min(1)
    .max(50)
    .refine((all) => new Set(all.map(({ port }) => port)).size === all.length, 'names a port twice'),
);

/** `mutual-authentication <port>`, as JSON or `off`. */
export async function mutualAuthOptions(
  annotations: AlbAnnotations,
  ports: Ports,
  aws: AwsLookups,
): Promise<Option[]> {
  const options: Option[] = [];
  for (const { port, mode, truststore, ...entry } of annotations.get(
    'mutual-authentication',
    mutualAuthSchema,
  ) ?? []) {
    if (ports.get(port) !== 'HTTPS') {
      if (mode === 'off') continue;
      throw annotations.invalid('mutual-authentication', `${port} is not an HTTPS port in listen-ports`);
    }
    const wanted = canonicalMutualAuth({
      Mode: mode,
      TrustStoreArn:
        !truststore || truststore.startsWith('arn:') ? truststore : await aws.trustStore(truststore),
      IgnoreClientCertificateExpiry: entry.ignoreclientcertificateexpiry,
      AdvertiseTrustStoreCaNames: entry.advertisetruststorecanames,
    });
    options.push([`mutual-authentication ${port}`, wanted ? JSON.stringify(wanted) : 'off']);
  }
  return options;
}

/** `listener-attributes <listener> <key>`. The class's come last, and so win. */
export function listenerAttributeOptions(
  annotations: AlbAnnotations,
  params: Params,
  ports: Ports,
): Option[] {
  const optionsOf = (listener: string, attributes: Record<string, string>): Option[] =>
    Object.entries(attributes).map(([key, value]) => [`listener-attributes ${listener} ${key}`, value]);
  const annotated = [...annotations].flatMap(([name, text]) => {
    const listener = LISTENER_ATTRIBUTES.exec(name)?.[1];
    try {
      return listener ? optionsOf(listener, parse(attributesSchema, text)) : [];
    } catch (error) {
      throw error instanceof InputError ? annotations.invalid(name, error.message) : error;
    }
  });
  const named = new Set(listenersWithAttributes(new Map(annotated)));
  const fromClass = (params.listeners ?? [])
    .filter((each) => ports.get(each.port ?? 0) === each.protocol || named.has(listenerName(each)))
    .flatMap((each) => optionsOf(listenerName(each), asMap(each.listenerAttributes)));
  return [...annotated, ...fromClass];
}

export function listenersWithAttributes(options: ReadonlyMap<string, string>): string[] {
  return [
    ...new Set(options.keys().flatMap((name) => /^listener-attributes (\S+)/.exec(name)?.slice(1) ?? [])),
  ];
}
