import { createHmac } from 'node:crypto';
import { defineController, optional, ready, referenceSchema, waiting } from 'kube-weir';
import type { ObjectOf, Program } from 'kube-weir';
import { Deployment, Secret, Service } from 'kube-weir/kinds';
import * as z from 'zod';
import { HTTPRoute, WebApp } from './kinds.ts';

const webApps = defineController(WebApp, {
  settings: z.object({ domain: z.hostname(), gateway: referenceSchema }),
  owns: [Deployment, Service, optional(HTTPRoute)],
  reads: [Secret],
  async reconcile(app, { settings, read, own, serves }) {
    const { name, namespace } = app.metadata;
    const { secretName, port, isPublic } = app.spec;
    const checksum = secretName && (await read.get(Secret, secretName, checksumOf));
    if (secretName && !checksum) return waiting('SecretMissing', { message: `no Secret ${secretName}` });

    const deployment = await own(Deployment, deploymentFor(app, checksum));
    await own(Service, { metadata: { name }, spec: { selector: labelsOf(app), ports: [{ port }] } });

    // A namespace has no dots, so no app can take the host of another's.
    const host = `${name}.${namespace}.${settings.domain}`;
    const isRouted = isPublic && (await serves(HTTPRoute));
    if (isRouted) {
      const rules = [{ backendRefs: [{ name, port }] }];
      const spec = { parentRefs: [settings.gateway], hostnames: [host], rules };
      await own(HTTPRoute, { metadata: { name }, spec });
    }

    const url = isRouted ? `http://${host}` : undefined;
    const status = { replicas: deployment.status?.replicas ?? 0, url };
    if (isPublic && !isRouted) return waiting('NoGatewayAPI', { status });
    return isRolledOut(deployment) ? ready({ status }) : waiting('RollingOut', { status });
  },
});

export const program: Program = {
  name: 'web-app',
  config: { apiVersion: 'example.com/v1', kind: 'WebAppConfig' },
  reconcilers: [webApps],
};

function labelsOf({ metadata }: ObjectOf<typeof WebApp>): Record<string, string> {
  return { 'example.com/web-app': metadata.name };
}

/** Keyed by the uid, so that someone who can read only the Deployment cannot test guesses of the values. */
function checksumOf({ metadata, data }: Secret): string {
  return createHmac('sha256', metadata.uid ?? '')
    .update(JSON.stringify(data ?? {}))
    .digest('hex');
}

function deploymentFor(app: ObjectOf<typeof WebApp>, checksum: string | undefined): Deployment {
  const { image, port, replicas, resources, secretName } = app.spec;
  const labels = labelsOf(app);
  const envFrom = secretName ? [{ secretRef: { name: secretName } }] : undefined;
  const annotations = checksum ? { 'example.com/secret-checksum': checksum } : undefined;
  const containers = [{ name: 'app', image, resources, envFrom, ports: [{ containerPort: port }] }];
  return {
    metadata: { name: app.metadata.name },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers } },
    },
  };
}

function isRolledOut({ metadata, spec, status }: Deployment): boolean {
  const counts = [status?.replicas, status?.updatedReplicas, status?.availableReplicas];
  return (
    status?.observedGeneration === metadata.generation &&
    counts.every((count = 0) => count === spec?.replicas)
  );
}
