import { get } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Ingress } from '../../src/streams/index.ts';
import { FROZEN, refuseIngressStatus } from '../support/admission-policy.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, ingress } from '../support/fixtures.ts';
import { startForwardingPod } from '../support/kubelet.ts';
import { startSandbox, WeirConfig } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { runWeir } from '../support/weir-process.ts';

describeWith([], 'weir why, and the status of failing objects', () => {
  const section = { configMap: { namespace: 'default', name: 'nginx-config' } };
  let box, weir;
  const start = () => box.startWeir({ env: { POD_NAME: 'weir-0' } });
  const why = (...args) => box.weir('why', ...args, '--debug-address', new URL(weir.debugUrl).host);

  beforeAll(async () => {
    box = await startSandbox({ sections: ['ingressStatus'] });
    await box.apply(addressConfigMap('192.0.2.1'));
    await box.configure({ ingressStatus: section });
    weir = await start();
    await weir.settled();
    await box.apply([ingress('shop'), ingress('shop-2')]);
    await eventually(async () => (await weir.reconciles('ingressStatus')) === 2);
  });
  afterAll(() => box?.stop());

  test.each([
    ['ingress/shop'],
    ['Ingresses/default/shop'],
    ['ing', 'shop', '-n', 'default'],
    [' ingress.networking.k8s.io/Shop '],
  ])('%s gives the causes, writes and outcome', async (...args) => {
    expect((await why(...args)).stdout.trimEnd().split('\n')).toEqual([
      expect.stringMatching(/Z {2}ingressStatus default\/shop$/),
      '  because  Ingress default/shop added',
      '  sent     update Ingress default/shop status',
      expect.stringMatching(/^ {2}outcome {2}done \(\d+ ms\)$/),
    ]);
  });

  test('a new address is traced to its source', async () => {
    await box.apply(addressConfigMap('192.0.2.2'));
    await eventually(async () => (await weir.reconciles('ingressStatus')) === 4);
    expect((await why('configmap/nginx-config')).stdout).toContain(
      'because  external-status-address in ConfigMap default/nginx-config gives 192.0.2.2',
    );
  });

  test('an unknown object and a bad argument are told apart', async () => {
    expect((await why('ingress/shop', '--namespace=other')).stdout).toMatch(
      /^No recent reconcile involved ingress other\/shop. No watch holds it/,
    );
    expect(await why('shop')).toMatchObject({
      code: 1,
      stderr: 'weir: shop is not KIND/NAME, such as ingress/shop\n',
    });
  });

  test('the history is read-only, and is not served under a foreign host name', async () => {
    expect((await fetch(`${weir.debugUrl}/timeline`, { method: 'POST' })).status).toBe(405);
    const response = await new Promise((resolve) =>
      get(`${weir.debugUrl}/timeline`, { headers: { host: 'rebound.example.com' } }, resolve),
    );
    expect(response.resume().statusCode).toBe(403);
  });

  test('it finds the leader from a kubeconfig, and asks it through the API server', async () => {
    const ask = (kubeconfig, env) => runWeir(['why', 'ingress/shop', '--kubeconfig', kubeconfig], env);
    const [admin, account] = [
      box.plane.kubeconfig,
      await box.plane.writeKubeconfig({ token: box.weirToken }),
    ];
    const failure = (cause) => ({
      code: 1,
      stderr: expect.stringContaining(`weir-system/weir-0, the leader of default: ${cause}`),
    });
    const answer = {
      code: 0,
      stderr: '',
      stdout: expect.stringContaining('sent     update Ingress default/shop status'),
    };
    expect(await ask(admin)).toMatchObject(failure('there is no such pod'));

    using _ = await startForwardingPod(box, 'weir-0', Number(new URL(weir.debugUrl).port));
    const inItsPod = { POD_NAME: 'weir-0', POD_NAMESPACE: 'weir-system' };
    expect(await Promise.all([ask(admin), ask(account), ask(account, inItsPod)])).toMatchObject([
      answer,
      failure('you may not port-forward'),
      answer,
    ]);
  });

  test('refused writes show in status, metrics and why, and neither a retry nor a restart writes status', async () => {
    const status = async () => (await box.get(WeirConfig, 'default')).status;
    const version = async () => (await box.get(WeirConfig, 'default')).metadata.resourceVersion;
    const refusals = () =>
      weir.metric('weir_writes_total', { controller: 'ingressStatus', result: 'refused' });
    const allow = await refuseIngressStatus(box, 'default/shop');
    await box.apply(addressConfigMap('192.0.2.3'));
    await eventually(async () => (await status()).failing === 2);
    const example = (name) => ({
      object: `Ingress default/${name}`,
      reason: 'ReconcileFailed',
      message: expect.stringContaining(FROZEN),
    });
    expect(await status()).toMatchObject({
      conditions: [
        {
          type: 'Ready',
          status: 'True',
          reason: 'ObjectsFailing',
          message: expect.stringContaining('2 failing'),
        },
      ],
    });
    expect((await box.section('ingressStatus')).failing).toEqual({
      count: 2,
      examples: [example('shop'), example('shop-2')],
    });
    expect(await weir.metric('weir_failing_objects', { section: 'ingressStatus' })).toBe(2);

    const [written, refused] = [await version(), await refusals()];
    await eventually(async () => (await refusals()) >= refused + 2);
    const lines = (await why('ingress/shop')).stdout.trimEnd().split('\n');
    expect(
      lines.filter((line) => /^ {2}(sent|refused)/.test(line)).map((line) => line.split(/ +/)[1]),
    ).toEqual(['sent', 'sent', 'refused']);
    expect(lines.slice(-6)).toEqual([
      expect.stringContaining('gives 192.0.2.3'),
      expect.stringContaining('because'),
      '  refused  update Ingress default/shop status',
      expect.stringMatching(new RegExp(`outcome  retry: .*${FROZEN}`)),
      expect.stringMatching(/repeated \d+ time/),
      expect.stringMatching(/^Failing in ingressStatus since .*, and being retried/),
    ]);

    await weir.stop();
    weir = await start();
    await eventually(async () => (await refusals()) >= 8);
    expect(await version()).toBe(written);

    await box.delete(Ingress, 'default/shop-2');
    await eventually(async () => (await status()).failing === 1);
    // The policy stays until the end, or a retry could succeed before the dry run starts.
    await box.configure({ ingressStatus: { ...section, dryRun: true } });
    await eventually(async () =>
      expect(await status()).toMatchObject({ failing: 0, conditions: [{ reason: 'Running' }] }),
    );
    expect((await why('ingress/shop')).stdout).toContain('dry run  update Ingress default/shop status');
    await allow();
  });

  test('status follows kstatus, from before any process has seen the resource', async () => {
    expect((await box.configure({}, 'unseen')).status).toEqual({ observedGeneration: 0 });
    const conditions = async () =>
      (await box.get(WeirConfig, 'default')).status.conditions.map(({ type, status }) => `${type} ${status}`);
    for (const [settings, expected] of [
      [{}, ['Ready False', 'Reconciling True']],
      [{ ...section, ingressClass: ' ' }, ['Ready False', 'Stalled True']],
      [section, ['Ready True']],
    ]) {
      await box.configure({ ingressStatus: settings });
      await eventually(async () => expect(await conditions()).toEqual(expected));
    }
  });

  test('with no controller there, it says where it looked', async () => {
    await weir.stop();
    expect(await why('ingress/shop')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`no controller answers at ${weir.debugUrl}`),
    });
  });
});
