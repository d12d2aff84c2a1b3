import { isIP } from 'node:net';
import {
  InputError,
  keyFor,
  objectNameSchema,
  sameData,
  type Cause,
  type ConfigMap,
  type Ingress,
  type Service,
  type View,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import { isServed, type ServedHost } from '../nginx/served.ts';
import type { Settings } from './settings.ts';

const ADDRESS_KEY = 'external-status-address';

export type Address = { readonly ip: string } | { readonly hostname: string };

/** What to publish. With no `addresses`, status is left alone; an empty list clears it. */
export interface StatusTarget {
  readonly ingressClass: string;
  readonly addresses?: readonly Address[];
  /** Where the addresses come from, as the cause of a run. */
  readonly origin?: Cause;
  readonly error?: InputError;
  /** Why `addresses` is empty. */
  readonly whyEmpty?: string;
  /** Present while Weir's own NGINX serves the class. */
  readonly hosts?: View<ServedHost>;
  /** That NGINX also serves the Ingresses with no class, which then count as this one's. */
  readonly takesClassless?: boolean;
}

export function targetFor(
  { ingressClass, configMap: configMapName, externalService: serviceName }: Omit<Settings, 'selector'>,
  configMap: ConfigMap | undefined,
  service: Service | undefined,
): StatusTarget {
  const leaveAlone = (why: string): StatusTarget => ({
    ingressClass,
    error: new InputError(`${why}, so Ingress status is left alone`),
  });
  const publish = (texts: string[], kind: string, key: string): StatusTarget => {
    const gives = `${kind === 'ConfigMap' ? `${ADDRESS_KEY} in ` : ''}${kind} ${key} gives`;
    const description = `${gives} ${texts.join(', ') || 'no address'}`;
    const addresses = texts.map(addressOf);
    if (addresses.every((address) => address !== undefined))
      return {
        ingressClass,
        addresses,
        origin: { type: 'changed', kind, key, description },
        whyEmpty: texts.length === 0 ? `${description}, so Ingresses have none` : undefined,
      };
    const bad = JSON.stringify(texts[addresses.indexOf(undefined)]?.slice(0, 300));
    return leaveAlone(`${gives} ${bad}, which is not one IP address or host name`);
  };

  if (configMapName && !configMap) return leaveAlone(`ConfigMap ${keyFor(configMapName)} does not exist`);
  const override = configMap?.data?.[ADDRESS_KEY]?.trim();
  if (configMapName && (override || !serviceName))
    return publish(override ? [override] : [], 'ConfigMap', keyFor(configMapName));
  if (!serviceName) return leaveAlone('neither configMap nor externalService is set');
  if (!service) return leaveAlone(`Service ${keyFor(serviceName)} does not exist`);
  const addresses = addressesOf(service);
  if (addresses.length === 0 && service.spec?.type === 'LoadBalancer')
    return leaveAlone(`Service ${keyFor(serviceName)} is still waiting for its load balancer`);
  return publish(addresses, 'Service', keyFor(serviceName));
}

function addressesOf({ spec, status }: Service): string[] {
  if (spec?.type === 'ExternalName') return [spec.externalName ?? ''];
  const balancers = status?.loadBalancer?.ingress?.flatMap(({ ip, hostname }) => ip || hostname || []) ?? [];
  return [...balancers, ...(spec?.externalIPs ?? [])];
}

function addressOf(text: string): Address | undefined {
  const address = text.toLowerCase().replace(/\.$/, '');
  if (isIP(address) && !address.includes('%')) return { ip: address };
  // All digits and dots is a mistyped IP address, not a name.
  return /[^\d.]/.test(address) && objectNameSchema.safeParse(address).success
    ? { hostname: address }
    : undefined;
}

/** The status that an Ingress should get, or undefined if it is right or is another controller's. */
export function statusFor(
  ingress: Ingress | undefined,
  { ingressClass, addresses, hosts, takesClassless }: StatusTarget,
): Ingress['status'] {
  if (!ingress || !addresses) return undefined;
  if ((classNameOf(ingress) ?? (takesClassless && ingressClass)) !== ingressClass) return undefined;
  const published = ingress.status?.loadBalancer?.ingress ?? [];
  if (sameData(published, addresses)) return undefined;
  // Only the first address waits for NGINX, so that a bad edit does not remove DNS records.
  if (published.length === 0 && hosts && !isServed(hosts, ingress)) return undefined;
  return { loadBalancer: { ingress: addresses.length > 0 ? [...addresses] : undefined } };
}

/** All that the plan and the scope read of an Ingress. */
export function classAndStatus(ingress: Ingress): Ingress {
  const { name, namespace, uid, resourceVersion, generation, labels } = ingress.metadata;
  return {
    metadata: { name, namespace, uid, resourceVersion, generation, labels },
    spec: { ingressClassName: classNameOf(ingress) },
    status: ingress.status,
  };
}
