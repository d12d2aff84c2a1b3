import { expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { clusterKinds } from '../../../src/reconcilers/rollout/model/kinds.ts';
import { isContent, isNeverPlaced } from '../../../src/reconcilers/rollout/snapshots/served.ts';
import { discoverKind, discoverKinds } from '../../../src/streams/api/discovery.ts';
import { Deployment, keyOf, splitApiVersion } from '../../../src/streams/index.ts';
import { builtinObjects, UNDELIVERED_KINDS } from '../../support/builtin-objects.ts';
import { eventually } from '../../support/eventually.ts';
import { fleetObjects, stage } from '../../support/fleet.ts';
import { configMap } from '../../support/members.ts';
import { serverMetrics } from '../../support/server-metrics.ts';

const { Placement } = clusterKinds;

/** How many applies the API server has answered. Its own controllers apply only to statuses. */
async function appliesOn({ plane }) {
  return (await serverMetrics(plane))
    .filter((line) => /^apiserver_request_total.*subresource="".*verb="APPLY"/.test(line))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export function builtinKindTests({ servers, succeeds, removed, only }) {
  test('every kind that the server has is in the table, or has a reason not to be delivered', async () => {
    const isBuiltin = (group) => !group.includes('.') || group.endsWith('.k8s.io');
    const served = await firstValueFrom(discoverKinds(servers().canary.plane.cluster.api, isBuiltin));
    const { true: placed, false: others } = Object.groupBy(
      served,
      (kind) => isContent(kind) && !isNeverPlaced(kind),
    );
    const namesOf = (list) => new Set(list.map(({ kind }) => kind));
    expect(namesOf(placed)).toEqual(namesOf(builtinObjects('all', 1)));
    expect(namesOf(others)).toEqual(new Set(Object.values(UNDELIVERED_KINDS).flat()));
  });

  test('every built-in kind is released, twice unchanged, edited, rolled back and pruned', async () => {
    const { hub, canary } = servers();
    const all = fleetObjects('all');
    const objects = builtinObjects('all', 1);
    const typeOf = ({ apiVersion, kind }) => ({ ...splitApiVersion(apiVersion), kind });
    const kinds = await Promise.all(
      objects.map((each) => firstValueFrom(discoverKind(hub.plane.cluster.api, typeOf(each)))),
    );
    const ids = objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    const read = async (cluster) =>
      Object.fromEntries(
        await Promise.all(
          objects.map(async (each, at) => [ids[at], await cluster.get(kinds[at], keyOf(each))]),
        ),
      );
    const mapped = (found, project) =>
      Object.fromEntries(Object.entries(found).map(([id, each]) => [id, each && project(each)]));
    const contentOf = ({ metadata, status: _, ...content }) => ({
      ...content,
      label: metadata.labels.version,
    });
    const writtenOf = ({ metadata: { uid, generation, annotations } }) => [
      uid,
      generation,
      annotations['kube-weir.dev/delivered'],
    ];
    // By default a Job waits for the garbage collector, which does not run here.
    const remove = ({ plane }, kind, { namespace, name }) =>
      firstValueFrom(
        plane.cluster.api.request({
          verb: 'delete',
          kind,
          namespace,
          name,
          body: { propagationPolicy: 'Background' },
        }),
      );
    async function release(name, spec = {}) {
      await hub.apply(all.run(name, spec));
      await succeeds(name);
      // A Job gets its TTL once its success is recorded.
      await eventually(
        async () =>
          (await canary.get(kinds[ids.indexOf('Job web')], 'all/web')).spec.ttlSecondsAfterFinished === 600,
      );
      return read(canary);
    }

    await hub.namespace('all');
    await Promise.all(objects.map((each) => hub.apply(each)));
    const named = objects
      .filter(({ kind, metadata }) => !metadata.namespace && kind !== 'Namespace')
      .map((each) => ({ ...typeOf(each), name: each.metadata.name }));
    await hub.apply([
      all.placement({
        resourceSelectors: [...all.placement().spec.resourceSelectors, ...named],
        ...only('canary'),
      }),
      all.strategy(stage('canary')),
    ]);
    const first = await release('all-1');
    expect(ids.filter((id) => !first[id])).toEqual([]);
    expect(first['Service web'].spec.ports[0].nodePort).toBe(30080);

    // The member's autoscaler acts, and the Job's TTL ends.
    await canary.patch(Deployment, 'all/web', { spec: { replicas: 3 } });
    await remove(canary, kinds[ids.indexOf('Job web')], { namespace: 'all', name: 'web' });
    const before = mapped(await read(canary), writtenOf);
    const applies = await appliesOn(canary);
    // The second has a new snapshot, in which these objects are the same.
    for (const [name, added] of [
      ['all-2', []],
      ['all-3', [configMap('added', 'all')]],
    ]) {
      await hub.apply([...added, all.run(name)]);
      await succeeds(name);
      expect(mapped(await read(canary), writtenOf)).toEqual(before);
      await eventually(async () => expect(await appliesOn(canary)).toBe(applies + added.length));
    }

    await Promise.all(
      builtinObjects('all', 2).map((edited, at) =>
        hub.apply(edited).catch(async () => {
          await remove(hub, kinds[at], edited.metadata);
          await hub.apply(edited);
        }),
      ),
    );
    const second = await release('all-4');
    const unedited = ids.filter(
      (id) => JSON.stringify(contentOf(first[id])) === JSON.stringify(contentOf(second[id])),
    );
    expect([unedited, second['Deployment web'].spec.replicas]).toEqual([[], 3]);

    const third = await release('all-5', { resourceSnapshotIndex: '0' });
    const { 'Job web': job, 'Deployment web': web, ...rest } = mapped(first, contentOf);
    expect(mapped(third, contentOf)).toEqual({
      ...rest,
      'Deployment web': { ...web, spec: { ...web.spec, replicas: 3 } },
      'Job web': expect.objectContaining({
        spec: expect.objectContaining({
          template: expect.objectContaining({ spec: job.spec.template.spec }),
        }),
      }),
    });

    await hub.delete(Placement, 'all');
    await removed(Placement, 'all');
    const left = await read(canary);
    expect(ids.filter((id) => left[id] && !left[id].metadata.deletionTimestamp)).toEqual([
      'PersistentVolumeClaim web',
      'PersistentVolume web',
      'CustomResourceDefinition widgets.example.com',
    ]);
  });
}
