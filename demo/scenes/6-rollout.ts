import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { ConfigMap, Deployment } from '../../src/streams/index.ts';
import { eventually } from '../../test/support/eventually.ts';
import { APPROVAL, fleetObjects, messageOf, stage, timedWait } from '../../test/support/fleet.ts';
import { configMap, deployment, startMember } from '../../test/support/members.ts';

export const title = 'A staged rollout from a hub to two member clusters';

export async function play(hub, say) {
  say('Starting two more API servers, canary and prod, with real Deployment controllers...');
  const starts = await Promise.allSettled(['canary', 'prod'].map((name) => startMember(name)));
  const members = starts.flatMap(({ value }) => value ?? []);
  try {
    for (const { reason } of starts) if (reason) throw reason;
    await rollOut(hub, members, say);
  } finally {
    await Promise.all(members.map((member) => member.stop()));
  }
}

async function rollOut(hub, members, say) {
  const shop = fleetObjects('store');
  const { Run, Placement } = shop.kinds;
  const until = (run, text) =>
    eventually(async () => messageOf((await hub.get(Run, run)).status).includes(text));

  async function command(...args) {
    say(`$ weir ${args.join(' ')}`);
    const { code, stdout, stderr } = await hub.weir(...args);
    if (code !== 0) throw new Error(stderr);
    for (const line of stdout.trimEnd().split('\n')) say(`    ${line}`);
  }
  async function show() {
    for (const member of members) {
      const web = await member.get(Deployment, 'store/web');
      const names = (await member.list(ConfigMap, { namespace: 'store' })).map(
        ({ metadata }) => metadata.name,
      );
      const holds =
        web &&
        `${web.spec.template.spec.containers[0].image}, ${web.status.availableReplicas ?? 0} of 2 pods available, ConfigMaps: ${names.join(', ')}`;
      say(`    ${member.name}: ${holds ?? 'nothing'}`);
    }
  }
  async function finish(run) {
    await until(run, 'for the approval');
    await command('approve', run, 'after-canary');
    await until(run, 'Every stage is done');
    await show();
  }

  await Promise.all([hub.namespace('store'), ...members.map((member) => member.join(hub))]);
  await hub.configure({ stagedUpdate: {}, placement: {} });
  const weir = await hub.startWeir();

  say('Run one places a Namespace with a Deployment and a ConfigMap. It waits for the pods on the canary:');
  await hub.apply([
    deployment('web', 'store', 'web:1'),
    configMap('spring-sale', 'store'),
    shop.placement({ policy: { placementType: 'PickFixed', clusterNames: ['canary', 'prod'] } }),
    shop.strategy(stage('canary', { afterStageTasks: [timedWait('1s'), APPROVAL] }), stage('prod')),
    shop.run('one'),
  ]);
  await eventually(async () => !!(await members[0].get(Deployment, 'store/web')));
  await show();

  say('There are no nodes, so the demo reports the pods ready. The run moves on to its gate:');
  for (const member of members) member.startPods();
  await until('one', 'for the approval');
  await command('status', 'one');
  await finish('one');

  say('Run two has a new image, and another ConfigMap in place of the first:');
  await hub.delete(ConfigMap, 'store/spring-sale');
  await hub.apply([deployment('web', 'store', 'web:2'), configMap('summer-sale', 'store'), shop.run('two')]);
  await finish('two');

  say('Run three names snapshot 0, which is a rollback:');
  await hub.apply(shop.run('three', { resourceSnapshotIndex: '0' }));
  await finish('three');

  await hub.delete(Placement, 'store');
  await eventually(async () => !(await hub.get(Placement, 'store')));
  await weir.stop();
  for (const { name } of members) await hub.delete(MemberCluster, name);
}
