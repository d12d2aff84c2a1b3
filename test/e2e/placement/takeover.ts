import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { MemberCluster } from '../../../src/reconcilers/kinds/member-cluster.ts';
import { clusterKinds, Work } from '../../../src/reconcilers/rollout/model/kinds.ts';
import { apiVersionOf, ConfigMap, crdOf, defineCustomKind } from '../../../src/streams/index.ts';
import { eventually } from '../../support/eventually.ts';
import { condition, fleetObjects, member } from '../../support/fleet.ts';
import { configMap } from '../../support/members.ts';

const { Placement, Binding } = clusterKinds;
const typeOfWork = { apiVersion: apiVersionOf(Work), kind: Work.kind };
export const workCrd = crdOf(
  defineCustomKind({ ...typeOfWork, plural: Work.plural, scope: 'Namespaced', schema: z.object({}) }),
);

const WEBHOOKS = [
  ['ValidatingWebhookConfiguration', 'fleet-validating-webhook-configuration'],
  ['ValidatingWebhookConfiguration', 'fleet-guard-rail-webhook-configuration'],
  ['MutatingWebhookConfiguration', 'fleet-mutating-webhook-configuration'],
];

/** As a stopped hub leaves it: it fails closed, and nothing serves it. */
const webhookConfiguration = ([kind, name]) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind,
  metadata: { name },
  webhooks: [
    {
      name: 'fleet.membercluster.validating',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { name: 'fleetwebhook', namespace: 'fleet-system' } },
      rules: [
        {
          operations: ['UPDATE'],
          apiGroups: [MemberCluster.group],
          apiVersions: ['*'],
          resources: [MemberCluster.plural],
        },
      ],
    },
  ],
});

/** The placement `plain` must have delivered the ConfigMap `plain/inner` to the canary. */
export function takeoverTests({ servers, whileStopped, removed, only }) {
  const dataOnCanary = async (key) => (await servers().canary.get(ConfigMap, key))?.data;

  /** A placement that KubeFleet has delivered, one that it has not, and a member that it has finalized. */
  async function leaveAsKubeFleetWould(hub) {
    const [theirs, unseen] = [fleetObjects('theirs'), fleetObjects('unseen')];
    const leaving = member('leaving');
    leaving.metadata.finalizers = ['kubernetes-fleet.io/membercluster-finalizer'];
    await Promise.all(['unseen', 'fleet-member-canary'].map((name) => hub.namespace(name)));
    const { status: _, ...policy } = theirs.policy('0', only('canary').policy);
    await hub.apply([
      leaving,
      configMap('web', 'unseen', { from: 'hub' }),
      unseen.placement({ ...only('canary'), strategy: { type: undefined } }),
      theirs.placement(only('canary')),
      policy,
      theirs.snapshot('0', [configMap('theirs', 'default', { from: 'hub' })], { byKubeFleet: true }),
      theirs.binding('canary', { state: 'Bound', resourceSnapshotName: 'theirs-0-snapshot' }),
      {
        ...typeOfWork,
        metadata: {
          name: 'theirs-work',
          namespace: 'fleet-member-canary',
          labels: { 'kubernetes-fleet.io/parent-resource-binding': 'theirs-canary' },
          finalizers: ['kubernetes-fleet.io/work-cleanup'],
        },
      },
      ...WEBHOOKS.map(webhookConfiguration),
    ]);
    await hub.patchStatus(Binding, 'theirs-canary', { conditions: [condition('RolloutStarted')] });
  }

  test("weir check says what would start and what would be reverted, and the manual's step removes the webhooks", () =>
    whileStopped(async () => {
      const { hub, canary } = servers();
      let edits = 0;
      const annotate = () =>
        hub.patch(MemberCluster, 'leaving', { metadata: { annotations: { edit: `${++edits}` } } });
      await leaveAsKubeFleetWould(hub);
      await canary.patch(ConfigMap, 'plain/inner', { data: { a: 'edited' } });
      await eventually(() => expect(annotate()).rejects.toThrow('failed calling webhook'));

      const lines = (await hub.weir('check')).stdout
        .split('\n')
        .filter((line) => line.includes('  placement  '));
      expect(lines).toEqual([
        'reverts  placement  plain: on canary, ConfigMap plain/inner has drifted at /data/a',
        'starts   placement  theirs: would start to deliver to canary',
        'starts   placement  unseen: would start to deliver, with RollingUpdate',
        ...WEBHOOKS.map(([kind, name]) =>
          expect.stringContaining(`kubectl delete ${kind.toLowerCase()} ${name}`),
        ),
      ]);
      expect([await dataOnCanary('plain/inner'), await dataOnCanary('default/theirs')]).toMatchObject([
        { a: 'edited' },
        undefined,
      ]);

      const manual = await readFile(new URL('../../../docs/placement.md', import.meta.url), 'utf8');
      const { kubectl, kubeconfig, folder } = hub.plane;
      for (const [, args] of manual.matchAll(/kubectl (delete .*webhookconfiguration.*)/g))
        await promisify(execFile)(kubectl, [
          '--kubeconfig',
          kubeconfig,
          '--cache-dir',
          folder,
          ...args.split(' '),
        ]);
      await eventually(annotate);
    }));

  test('Weir then does just that, removes the Work, and lets a member finish deleting', async () => {
    const { hub } = servers();
    await eventually(async () =>
      expect(
        await Promise.all(['plain/inner', 'default/theirs', 'unseen/web'].map(dataOnCanary)),
      ).toMatchObject([{ a: 'b' }, { from: 'hub' }, { from: 'hub' }]),
    );
    await removed(Work, 'fleet-member-canary/theirs-work');
    await hub.delete(MemberCluster, 'leaving');
    await removed(MemberCluster, 'leaving');
    for (const name of ['theirs', 'unseen']) await hub.delete(Placement, name);
  });
}
