import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { weir as program } from '../../src/app/weir.ts';
import { Ingress, Lease, rulesOf } from '../../src/streams/index.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, addressesOf, ingress } from '../support/fixtures.ts';
import { startProxy } from '../support/proxy.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

describeWith([], 'faults', () => {
  let box, proxy, running;
  let addresses = 0;

  const published = async () => addressesOf(await box.get(Ingress, 'default/web'));
  const changeAddress = async () =>
    (await box.apply(addressConfigMap(`192.0.2.${++addresses}`))).data['external-status-address'];
  async function converges() {
    const address = await changeAddress();
    await eventually(async () => expect(await published()).toBe(address));
  }
  async function start(options) {
    running.push(await box.startWeir(options));
    await running.at(-1).ready();
    return running.at(-1);
  }
  async function replica(name, ...args) {
    return start({ user: { token: await box.account(name, rulesOf(program, ['ingressStatus'])) }, args });
  }
  const writersSince = async (count) => [
    ...new Set((await box.writes()).slice(count).map(({ account }) => account)),
  ];

  beforeAll(async () => {
    box = await startSandbox({ sections: ['ingressStatus'] });
    proxy = await startProxy(box.plane.port);
    await box.apply([ingress('web'), addressConfigMap('192.0.2.0')]);
    await box.configure({ ingressStatus: { configMap: { namespace: 'default', name: 'nginx-config' } } });
  });
  beforeEach(() => void (running = []));
  afterEach(() => Promise.all(running.map((weir) => weir.stop())));
  afterAll(async () => {
    await box?.stop();
    await proxy?.stop();
  });

  test('it converges after a reset and after a silent stall', async () => {
    const weir = await start({ port: proxy.port, args: ['--watch-timeout=2s', '--lease-duration=6s'] });
    await converges();
    proxy.reset();
    await converges();
    await weir.settled();
    proxy.stall();
    await converges();
    expect(weir.output()).toContain('a watch connection stalled');
  });

  test('an API server restart fails no probe, blanks no address, and is converged from', async () => {
    const weir = await start({ port: proxy.port, args: ['--lease-duration=3s'] });
    await converges();
    await weir.settled();
    const [address, writes] = [await published(), (await box.writes()).length];

    await box.plane.stopApiServer();
    await eventually(() => weir.logs.some(({ msg }) => msg === 'lost the Lease'));
    expect([await weir.status('/healthz'), await weir.status('/readyz')]).toEqual([200, 200]);
    expect(
      await weir.metric('weir_watch_staleness_seconds', { watch: 'ingresses.networking.k8s.io' }),
    ).toBeGreaterThan(1);
    await box.plane.startApiServer();

    await weir.settled();
    expect(await published()).toBe(address);
    expect((await box.writes()).slice(writes).filter(({ resource }) => resource === 'ingresses')).toEqual([]);
    await converges();
  });

  test('after a restore of etcd it lists again, leads and converges', async () => {
    const weir = await start({ args: ['--lease-duration=3s'] });
    await converges();
    const restore = await box.plane.backUp();
    // Far enough ahead that the restored cluster does not catch up by itself.
    await times(400, (n) => box.apply(addressConfigMap('192.0.2.0', `ahead-${n}`)));
    await box.apply(ingress('lost'));
    await converges();

    await restore();
    await converges();
    expect(await weir.isLeader()).toBe(true);
    await box.apply(ingress('lost'));
    await eventually(async () =>
      expect(addressesOf(await box.get(Ingress, 'default/lost'))).toBe(await published()),
    );
    await box.delete(Ingress, 'default/lost');
  });

  test('two installs that disagree slow down, and one Warning names the field and the other manager', async () => {
    await box.apply(addressConfigMap('198.51.100.1', 'rival'));
    await box.configure({ ingressStatus: { configMap: { namespace: 'default', name: 'rival' } } }, 'rival');
    const installs = [await start(), await start({ args: ['--config-name=rival'] })];
    const warnings = async () =>
      (await box.events(Ingress, 'default/web')).filter(({ reason }) => reason === 'WriteLoop');
    const sent = async () => (await box.writes()).filter(({ resource }) => resource === 'ingresses').length;
    await eventually(async () => (await warnings()).length > 0);

    const [from, startedAt] = [await sent(), performance.now()];
    await eventually(async () => (await sent()) >= from + 12);
    // Each install makes at most 2 writes a second, and the second one may have had a few left before it slowed.
    expect(performance.now() - startedAt).toBeGreaterThan(1500);
    expect(await warnings()).toMatchObject([
      {
        type: 'Warning',
        message: expect.stringContaining('the manager "weir" keeps changing status.loadBalancer.ingress'),
      },
    ]);
    await installs[1].stop();
    await converges();
  });

  test('only the leader writes, and the standby takes a released Lease without waiting it out', async () => {
    const first = await replica('first', '--lease-duration=10m');
    await first.settled();
    const second = await replica('second');
    let writes = (await box.writes()).length;
    await converges();
    await first.settled();
    expect(await writersSince(writes)).toEqual(['first']);
    expect(await second.reconciles('ingressStatus')).toBe(0);

    expect(await first.stop('SIGTERM')).toBe(0);
    writes = (await box.writes()).length;
    await converges();
    await eventually(async () => expect(await writersSince(writes)).toEqual(['second']));
  });

  test('the standby takes over after SIGKILL, and writes what the leader missed', async () => {
    const first = await replica('first', '--lease-duration=3s');
    await first.settled();
    const second = await replica('second');
    await first.stop('SIGKILL');
    await converges();
    expect(await second.isLeader()).toBe(true);
  });

  test('a leader that was paused past its Lease writes nothing when it wakes, and campaigns again', async () => {
    const first = await replica('first', '--lease-duration=3s');
    await first.settled();
    const second = await replica('second');
    first.signal('SIGSTOP');
    const writes = (await box.writes()).length;
    await converges();
    first.signal('SIGCONT');
    await eventually(() => first.logs.some(({ msg }) => msg === 'lost the Lease'));
    await first.ready();
    expect(await writersSince(writes)).toEqual(['second']);

    await second.stop();
    await converges();
  });

  test('a restart on a settled cluster writes nothing but the Lease', async () => {
    const first = await start();
    await converges();
    await first.settled();
    await first.stop();
    const [writes, lease] = [await box.writes(), await box.get(Lease, 'weir-system/weir-default')];
    const second = await start();
    await second.settled();
    await second.stop();
    expect(await box.writes()).toEqual(writes);
    expect((await box.get(Lease, 'weir-system/weir-default')).spec.leaseTransitions).toBe(
      lease.spec.leaseTransitions + 1,
    );
  });

  test('a missing permission is one line in the log and in status, and ends by itself once granted', async () => {
    const rules = rulesOf(program, ['ingressStatus']);
    const without = (resource) => ({
      ...rules,
      cluster: rules.cluster.map((rule) => ({
        ...rule,
        resources: rule.resources.map((each) => (each === resource ? 'none' : each)),
      })),
    });
    const says = (message) =>
      eventually(async () =>
        expect(await box.section('ingressStatus')).toMatchObject({ state: 'Degraded', message }),
      );
    const weir = await box.startWeir({ user: { token: await box.account('limited', without('ingresses')) } });
    running.push(weir);

    const line =
      'system:serviceaccount:weir-system:limited may not list and watch ingresses.networking.k8s.io: grant that in its role';
    await says(line);
    await eventually(async () => (await weir.metric('weir_watch_errors_total')) >= 3);
    expect(weir.logs.filter(({ msg, watch }) => watch && msg === line)).toHaveLength(1);
    expect(await weir.status('/readyz')).toBe(503);

    await box.account('limited', without('ingresses/status'));
    await changeAddress();
    await says(
      expect.stringContaining('may not patch ingresses.networking.k8s.io/status in namespace default'),
    );

    await box.account('limited', rules);
    await converges();
    await eventually(async () => expect((await box.section('ingressStatus')).state).toBe('Running'));
    await weir.ready();
  });
});
