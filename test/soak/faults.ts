import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_SECONDS } from './replicas.ts';

/** How long the replicas take to notice a stalled watch. */
const STALL_MS = 9000;

async function compactEtcd({ etcdUrl }) {
  const call = async (path, body) =>
    (await fetch(`${etcdUrl}/v3/${path}`, { method: 'POST', body: JSON.stringify(body) })).json();
  const { header } = await call('kv/range', { key: btoa('none') });
  const { error } = await call('kv/compaction', { revision: header.revision, physical: true });
  if (error && !error.includes('has been compacted')) throw new Error(`etcd did not compact: ${error}`);
}

/** Each fault ends by itself, but for the outages of clouds, which the workloads end when they heal. */
export function faultsFor({ box, replicas, workloads, config, random }) {
  const { api, network, running } = replicas;
  const leaderOrAny = async () => Math.max(await replicas.leaderNow(), 0);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const answering = (fault) => async () => {
    api.decide = () => (random() < 0.4 ? fault() : undefined);
    await sleep(1500);
    api.decide = () => undefined;
  };
  const editSection = (edit) => async () => {
    const section = pick(Object.keys(config));
    await box
      .configure({ ...config, logLevel: pick(['info', 'warn']), [section]: edit(config[section]) })
      .catch((error) => {
        // Some sections have no selector, and the server refuses one there.
        if (!error.message.includes('has an unknown field')) throw error;
      });
    await sleep(1000);
    await box.configure(config);
  };

  return {
    kill: async () => replicas.replace(await leaderOrAny(), 'SIGKILL'),
    async pause() {
      const leader = running[await leaderOrAny()];
      leader.signal('SIGSTOP');
      await sleep(LEASE_SECONDS * 1000 + 1000);
      leader.signal('SIGCONT');
    },
    async restartApiServer() {
      await box.plane.stopApiServer();
      await box.plane.startApiServer();
    },
    async restoreEtcd() {
      const restore = await box.plane.backUp();
      await sleep(1000 + random() * 2000);
      // A watch lists again after two failures in a row. No real restore is over before a stalled one has had both.
      await box.plane.stopApiServer();
      await sleep(STALL_MS);
      await restore();
    },
    compact: () => compactEtcd(box.plane).then(network.reset),
    stall: network.stall,
    reset: network.reset,
    throttle: answering(() => 429),
    serverErrors: answering(() => pick([500, 'lost'])),
    async expireToken() {
      api.expireToken();
      await sleep(500);
      await replicas.issueToken();
    },
    cloudOutage: () => Promise.all(workloads.map(({ fault }) => fault?.(random))),
    removeSection: editSection(() => undefined),
    retuneSection: editSection((section) => ({
      ...section,
      concurrency: pick([1, 2, 32]),
      dryRun: pick([true, false]),
    })),
    // Often enough that some runs are in progress each time.
    async flapDryRun() {
      for (let flap = 0; flap < 20; flap++) {
        const dryRun = flap % 2 === 0;
        await box.configure(
          Object.fromEntries(Object.entries(config).map(([name, section]) => [name, { ...section, dryRun }])),
        );
        await sleep(random() * 200);
      }
      await box.configure(config);
    },
    breakSection: editSection((section) => ({
      ...section,
      selector: { matchExpressions: [{ key: 'no-values', operator: 'In' }] },
    })),
  };
}
