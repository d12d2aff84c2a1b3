import type { Logger } from 'pino';
import {
  combineLatest,
  defer,
  distinctUntilChanged,
  ignoreElements,
  map,
  merge,
  of,
  switchMap,
  timer,
  type Observable,
} from 'rxjs';
import type { Observe } from '../activity.ts';
import type { Context } from '../control/context.ts';
import { reconcile } from '../control/reconcile.ts';
import { requeueAfter, type Outcome } from '../control/work.ts';
import { CustomResourceDefinition, Secret } from '../objects/builtin-kinds.ts';
import { resourceOf } from '../objects/kind.ts';
import { keyFor } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import {
  bundleOf,
  certificatesIn,
  renewalAt,
  secretData,
  toServe,
  usable,
  type Certificate,
  type KeyPair,
} from './certificates.ts';
import {
  certificateSecretName,
  clientConfigFor,
  configurationsFor,
  conversionPath,
  serviceName,
  type Installation,
  type Webhooks,
} from './registration.ts';

export interface KeeperOptions {
  readonly cluster: Cluster;
  readonly webhooks: Webhooks;
  readonly installation: Installation;
  readonly validityMs: number;
  readonly log: Logger;
  readonly observe: Observe;
}

/** What to serve, and whether the API server has been told to trust it. */
export interface Serving extends KeyPair {
  readonly isTrusted: boolean;
}

/** An object that holds CA bundles for us. */
interface BundleHolder {
  readonly bundles$: Observable<(string | undefined)[]>;
  readonly publish: (caBundle: string, context: Context) => Promise<unknown>;
}

const LONGEST_SETTLE_MS = 60_000;

/**
 * Issues and rotates the certificate, keeps the CA bundles current, and emits what to serve. It needs no Lease,
 * because webhooks must work before any replica leads. Replicas that race are kept apart by resourceVersions.
 */
export function keepCertificate(options: KeeperOptions): Observable<Serving> {
  const { cluster, installation, validityMs, log, observe } = options;
  const { namespace, url } = installation;
  const { clock } = cluster;
  const host = url
    ? new URL(url).hostname.replace(/[[\]]/g, '')
    : `${serviceName(installation)}.${namespace}.svc`;
  const name = { namespace, name: certificateSecretName(installation) };
  const secrets = cluster.watch(Secret, name);
  const holders = bundleHolders(options);
  const settleMs = Math.min(LONGEST_SETTLE_MS, validityMs / 8);

  async function rotate(_: string, context: Context): Promise<Outcome> {
    const { read, live, write } = context;
    await read.get(secrets, keyFor(name));
    // Live, or a replica whose cache is behind would take the newest certificate out of the bundles again.
    const secret = await live.get(Secret, name);
    const certificates = certificatesIn(secret, host, clock.now());
    if (renewalAt(certificates, validityMs) <= clock.now()) {
      const { issueCertificate } = await import('./issue-certificate.ts');
      certificates.push(...usable(await issueCertificate(host, clock.now(), validityMs), host));
    }
    const data = secretData(certificates);
    await (secret
      ? write.update(Secret, secret, { ...secret, data })
      : write.create(Secret, { metadata: name, data }));
    for (const { publish } of holders) await publish(bundleOf(certificates), context);
    return requeueAfter(renewalAt(certificates, validityMs) - clock.now());
  }

  const serving$ = defer(() => {
    const trustedSince = new Map<string, number>();
    return combineLatest([
      secrets.object$(keyFor(name)),
      combineLatest(holders.map(({ bundles$ }) => bundles$)),
    ]).pipe(
      switchMap(([secret, bundles]) => {
        const certificates = certificatesIn(secret, host, clock.now());
        const trusted = certificates.filter(({ cert }) =>
          bundles.flat().every((bundle) => atob(bundle ?? '').includes(cert)),
        );
        for (const cert of trustedSince.keys())
          if (!trusted.some((each) => each.cert === cert)) trustedSince.delete(cert);
        for (const { cert } of trusted) trustedSince.getOrInsert(cert, clock.elapsed());
        const trustedForMs = ({ cert }: Certificate): number =>
          clock.elapsed() - (trustedSince.get(cert) ?? Infinity);
        // A little late, as a timer may fire before the clock shows its time.
        return merge(of(0), timer(settleMs + 10)).pipe(
          map(() => toServe(certificates, trustedForMs, settleMs)),
        );
      }),
      switchMap((chosen) => (chosen ? of({ ...chosen, isTrusted: trustedSince.has(chosen.cert) }) : [])),
      distinctUntilChanged((a, b) => a.cert === b.cert && a.isTrusted === b.isTrusted),
    );
  });
  const rotations$ = timer(0).pipe(
    map(() => ({ key: keyFor(name), causes: ['started'] })),
    reconcile(rotate, {
      cluster,
      name: 'webhook-certificate',
      log,
      observe,
      backoff: { initialMs: 100, maxMs: 10_000 },
    }),
  );
  return merge(serving$, rotations$.pipe(ignoreElements()));
}

/** In a cluster only the bundles are ours to write. Outside one, the process registers its own address too. */
function bundleHolders({ cluster, webhooks, installation }: KeeperOptions): BundleHolder[] {
  const { url } = installation;
  const configurations = configurationsFor(webhooks, installation).map(({ kind, object }): BundleHolder => {
    const { name } = object.metadata;
    const collection = cluster.watch(kind, { name });
    return {
      bundles$: collection
        .object$(name)
        .pipe(
          map(
            (found) =>
              found?.webhooks?.map(({ clientConfig }) => clientConfig.caBundle) ?? (url ? [undefined] : []),
          ),
        ),
      async publish(caBundle, { read, write }) {
        const found = await read.get(collection, name);
        const withBundle = ({ webhooks = [] }: typeof object): typeof webhooks =>
          webhooks.map((each) => ({ ...each, clientConfig: { ...each.clientConfig, caBundle } }));
        if (url)
          return write.apply(
            kind,
            { ...object, webhooks: withBundle(object) },
            { fieldManager: installation.name, force: true },
          );
        if (!found)
          throw new Error(
            `the ${kind.kind} ${name} does not exist, so its webhooks are not called: apply the output of manifests`,
          );
        return write.update(kind, found, { ...found, webhooks: withBundle(found) });
      },
    };
  });
  const crds = webhooks.converted.map((kind): BundleHolder => {
    const name = resourceOf(kind);
    const collection = cluster.watch(CustomResourceDefinition, { name });
    // An install in another namespace may be the one that converts this kind.
    const isOurs = (crd?: CustomResourceDefinition): boolean =>
      url
        ? !!crd?.spec.conversion?.webhook
        : crd?.spec.conversion?.webhook?.clientConfig?.service?.namespace === installation.namespace;
    return {
      bundles$: collection
        .object$(name)
        .pipe(
          map((found) => (isOurs(found) ? [found?.spec.conversion?.webhook?.clientConfig?.caBundle] : [])),
        ),
      async publish(caBundle, { read, write }) {
        const found = await read.get(collection, name);
        const conversion = found?.spec.conversion;
        if (!found || !conversion?.webhook || !isOurs(found)) return;
        const ours = clientConfigFor(installation, conversionPath(kind));
        const present = conversion.webhook.clientConfig;
        const webhook = { ...conversion.webhook, clientConfig: { ...(url ? ours : present), caBundle } };
        return write.update(CustomResourceDefinition, found, {
          ...found,
          spec: { ...found.spec, conversion: { ...conversion, webhook } },
        });
      },
    };
  });
  return [...configurations, ...crds];
}
