import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually } from '../support/eventually.ts';
import { FIRST_RELEASE, hasFirstRelease } from '../support/first-release.ts';
import { startGarbageCollector } from '../support/garbage-collector.ts';
import { podNetworkNeeds } from '../support/pod-network.ts';
import { WeirConfig } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import * as alb from './upgrade/alb.ts';
import * as clusterImport from './upgrade/cluster-import.ts';
import { startHub } from './upgrade/hub.ts';
import { idsOf } from './upgrade/inventory.ts';
import * as keyVault from './upgrade/key-vault.ts';
import * as nginx from './upgrade/nginx.ts';
import { oldBuild } from './upgrade/old-build.ts';
import * as rollout from './upgrade/rollout.ts';

/**
 * What each one's `start` returns has its part of the chart's values and of the pod, and these steps:
 * - `fill` makes objects, and waits until 0.1.0 has acted on all of them.
 * - `stored` gives the inventory of what must survive.
 * - `prepare` gets the report of `weir check`, and takes the changelog's steps for the section.
 * - `ready`, for NGINX, checks a new pod while the old one still leads.
 * - `takenOver` waits for a sign that today's build has been through those objects.
 * - `edit` and `remove` change and delete them, and wait for the result.
 */
const WORKLOADS = { nginx, alb, keyVault, clusterImport, rollout };
const NAMES = Object.keys(WORKLOADS);
const SECTIONS = ['alb', 'keyVault', 'clusterImport', 'stagedUpdate', 'placement', 'ingressStatus', 'nginx'];
const FAMILIES = ['alb', 'key-vault', 'cluster-import', 'rollout'];
const TITLE = 'the upgrade from 0.1.0';
const MINUTES = 60_000;

function suite() {
  const cleanup = new AsyncDisposableStack();
  const builds = { old: undefined, new: {} };
  const workloads = {};
  const before = {};
  let hub, pods;

  const parts = (field) => Object.values(workloads).flatMap((workload) => workload[field] ?? []);
  const check = () => hub.check('--ingress-class=nginx', '--config-name=nginx');
  const startPods = (build, nginxPod) =>
    allOf([
      hub.startPod(build, 'weir', { args: parts('args'), env: Object.assign({}, ...parts('env')) }),
      hub.startPod(build, 'weir-nginx', nginxPod),
    ]);

  /** Unlike `Promise.all`, it leaves nothing to start after a failure has begun the clean-up. */
  async function allOf(promises) {
    await Promise.allSettled(promises);
    return Promise.all(promises);
  }

  async function installOldBuild() {
    builds.old = await oldBuild();
    hub = await startHub(cleanup);
    await allOf(
      NAMES.map(async (name) => (workloads[name] = await WORKLOADS[name].start(hub, cleanup, builds))),
    );
    await hub.weir(builds.old, 'crds', 'install', ...FAMILIES);
    const config = Object.assign({}, ...parts('config'));
    await hub.helm(builds.old, 'install', { controller: { config }, nginx: { enabled: true } });
    const collector = startGarbageCollector(hub.plane);
    cleanup.defer(() => collector.stop());

    pods = await startPods(builds.old, workloads.nginx.oldPod);
    for (const pod of pods) await pod.settled();
    await allOf(NAMES.map((name) => workloads[name].fill()));
    for (const pod of pods) await pod.settled();
  }

  /** The changelog's steps, in its order. */
  async function upgrade() {
    const report = await check();
    const installed = await hub.weir(builds.new, 'crds', 'install', 'config', ...FAMILIES);
    expect(installed).toMatch(/^(\S+ (created|updated|unchanged)\n)+$/);
    for (const name of NAMES) await workloads[name].prepare?.(report);
    for (const name of NAMES) before[name] = await workloads[name].stored();

    const { grants } = report.weirConfigs[0].spec.nginx;
    const values = { controller: { config: report.grants }, nginx: { config: { nginx: { grants } } } };
    await hub.helm(builds.new, 'upgrade', values, '--reuse-values');

    // As in a rolling update, an old pod ends only once its successor is ready.
    const old = pods;
    pods = await startPods(builds.new, workloads.nginx.newPod);
    for (const pod of pods) await pod.ready();
    await workloads.nginx.ready();
    expect(await Promise.all(old.map((pod) => pod.stop()))).toEqual([0, 0]);
    for (const pod of pods) await pod.settled();
  }

  beforeAll(() => installOldBuild().then(upgrade), 10 * MINUTES);
  afterAll(() => cleanup.disposeAsync());

  test('every section runs with the new role, and no object fails', () =>
    eventually(async () => {
      const configs = await hub.list(WeirConfig);
      const lines = configs.flatMap(({ status }) =>
        status.reconcilers.filter(({ state }) => state !== 'Off'),
      );
      expect(lines).toEqual(SECTIONS.map((name) => ({ name, state: 'Running' })));
    }));

  test('weir check passes', () =>
    eventually(async () => expect(await check()).toMatchObject({ passed: true, placements: [] })));

  describe.each(NAMES)('%s', (name) => {
    test('keeps all that 0.1.0 stored', async () => {
      await workloads[name].takenOver();
      expect(await workloads[name].stored()).toMatchObject(before[name]);
    });

    test('follows edits, and replaces nothing', async () => {
      await workloads[name].edit();
      expect(idsOf(await workloads[name].stored())).toMatchObject(idsOf(before[name]));
    });

    test('cleans up what 0.1.0 made', () => workloads[name].remove());
  });
}

if (hasFirstRelease()) {
  describeWith(['npm', 'helm', 'moto_server', 'kube-controller-manager', ...podNetworkNeeds()], TITLE, suite);
} else {
  // Also in CI, where a shallow clone is no fault.
  process.stderr.write(`SKIP ${TITLE} (needs the commit ${FIRST_RELEASE})\n`);
  describe.skip(TITLE, suite);
}
