import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { load, loadAll } from 'js-yaml';
import { CustomResourceDefinition, Lease } from '../../src/streams/index.ts';
import { freePorts } from '../../src/testing/index.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, ingress } from '../support/fixtures.ts';
import { startSandbox, WeirConfig } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { runWeir, spawnWeir } from '../support/weir-process.ts';

describeWith([], 'the weir command', () => {
  const CRD = 'weirconfigs.kube-weir.dev';
  let box;
  const failure = (pattern) => ({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^weir: ${pattern}\n$`)),
  });

  beforeAll(async () => void (box = await startSandbox({ sections: ['ingressStatus'] })));
  afterAll(() => box?.stop());

  test('a missing or broken kubeconfig is one line with the cure, and quotes no credential', async () => {
    expect(await runWeir(['run'])).toEqual(
      failure('found no kubeconfig: pass --kubeconfig FILE or set KUBECONFIG'),
    );
    expect(await runWeir(['run', '--kubeconfig', '/no/such'])).toEqual(
      failure('cannot read the kubeconfig .*no such file.*: pass --kubeconfig.*'),
    );
    const broken = join(box.plane.folder, 'broken');
    await writeFile(broken, 'users:\n- user: {token: hunter2\n');
    const result = await runWeir(['run', '--kubeconfig', broken]);
    expect(result).toEqual(failure('cannot read the kubeconfig .*'));
    expect(result.stderr).not.toContain('hunter2');

    await writeFile(broken, '');
    expect(await runWeir(['run', '--kubeconfig', broken])).toEqual(
      failure('cannot read the kubeconfig .*it is empty.*'),
    );
    await writeFile(broken, 'current-context: typo\n');
    expect(await runWeir(['run', '--kubeconfig', broken])).toEqual(
      failure(`the kubeconfig's current context, "typo", .*`),
    );
  });

  test('an unreachable server is one line: a command ends, and run keeps trying', async () => {
    const [port] = await freePorts(1);
    const line = `cannot reach the API server at https://127.0.0.1:${port} \\(ECONNREFUSED\\): check .*`;
    expect(
      await runWeir(['crds', 'install', '--kubeconfig', await box.plane.writeKubeconfig(undefined, port)]),
    ).toEqual(failure(line));

    const weir = await box.startWeir({ port });
    await eventually(async () => (await weir.metric('weir_watch_errors_total')) >= 6);
    expect(weir.logs.filter(({ level }) => level !== 'info')).toMatchObject([
      { msg: expect.stringMatching(line) },
    ]);
    expect([await weir.status('/healthz'), await weir.status('/readyz')]).toEqual([200, 503]);
    expect(await weir.stop()).toBe(0);
  });

  test('the version is printed, and is in the first log line and a metric', async () => {
    const { version } = JSON.parse(await readFile(new URL('../../package.json', import.meta.url), 'utf8'));
    expect((await runWeir(['--version'])).stdout).toBe(`${version}\n`);
    const weir = await box.startWeir();
    expect([weir.logs[0].version, await weir.metric('weir_build_info', { version })]).toEqual([version, 1]);
    await weir.stop();
  });

  test('an older Node gets one line', async () => {
    const NODE_OPTIONS =
      "--import=data:text/javascript,Object.defineProperty(process.versions,'node',{value:'24.1.0'})";
    expect(await runWeir(['run'], { NODE_OPTIONS })).toEqual(
      failure('needs Node 26 or later, and this is Node 24.1.0'),
    );
  });

  test('a denied permission is one line', async () => {
    const kubeconfig = await box.plane.writeKubeconfig({ token: box.weirToken });
    expect(await runWeir(['crds', 'install', '--kubeconfig', kubeconfig])).toEqual(
      failure('.*:weir may not get customresourcedefinitions.*: grant that in its role'),
    );
  });

  test.each([
    ['-nginx-configmaps=bare-name', '--nginx-configmaps bare-name: must be NAMESPACE/NAME'],
    ['-enable-leader-election=maybe', '--enable-leader-election maybe: .*'],
    ['--http-address=8080', '--http-address 8080: must be HOST:PORT or :PORT'],
  ])('the bad flag %s is named', async (flag, message) => {
    expect(await box.weir('run', flag)).toEqual(failure(message));
  });

  test('crds print gives WeirConfig by default, and names the families', async () => {
    expect(loadAll((await runWeir(['crds', 'print'])).stdout).map(({ metadata }) => metadata.name)).toEqual([
      CRD,
    ]);
    expect(await runWeir(['crds', 'print', 'nonesuch'])).toEqual(
      failure('.* nonesuch: choose from config.*'),
    );
  });

  test('the schema refuses what it can', async () => {
    await expect(box.configure({ ingressStatus: { concurrency: 0 } })).rejects.toMatchObject({ code: 422 });
    await expect(box.configure({ logLevel: 'loud' })).rejects.toMatchObject({ code: 422 });
  });

  test("the log level and concurrency change live, and metrics go by controller-runtime's names", async () => {
    const section = { configMap: { namespace: 'default', name: 'nginx-config' } };
    await box.configure({ ingressStatus: section });
    await box.apply([addressConfigMap('192.0.2.1'), ingress('quiet')]);
    const weir = await box.startWeir();
    await weir.settled();
    expect(weir.logs.some(({ level }) => level === 'debug')).toBe(false);

    await box.configure({ logLevel: 'debug', ingressStatus: { ...section, concurrency: 3 } });
    const controller = 'ingressStatus';
    await eventually(
      async () => (await weir.metric('controller_runtime_max_concurrent_reconciles', { controller })) === 3,
    );
    await box.apply(ingress('loud'));
    await eventually(() =>
      expect(weir.logs).toContainEqual(
        expect.objectContaining({ level: 'debug', causes: ['Ingress default/loud added'] }),
      ),
    );
    expect(await weir.metric('controller_runtime_reconcile_total', { controller, result: 'success' })).toBe(
      2,
    );
    expect(await weir.metric('controller_runtime_reconcile_time_seconds_count', { controller })).toBe(2);
    expect(await weir.metric('workqueue_adds_total', { name: controller })).toBe(2);
    await eventually(async () => (await weir.metric('weir_writes_total', { result: 'skipped' })) > 0);
    await weir.stop();
  });

  test("each config name has its own Lease, in POD_NAMESPACE or else the context's", async () => {
    const config = load(await readFile(box.plane.kubeconfig, 'utf8'));
    config.contexts[0].context.namespace = 'kube-public';
    const kubeconfig = join(box.plane.folder, 'with-namespace');
    await writeFile(kubeconfig, JSON.stringify(config));
    for (const [env, namespace] of [
      [{ POD_NAMESPACE: 'default' }, 'default'],
      [{}, 'kube-public'],
    ]) {
      const weir = await spawnWeir(['--kubeconfig', kubeconfig, '--config-name', 'edge'], env);
      await eventually(weir.isLeader).finally(() => weir.stop());
      expect(await box.get(Lease, `${namespace}/weir-edge`)).toBeDefined();
    }
  });

  test('flags alone run a reconciler, with no CRD and no election', async () => {
    await box.delete(CustomResourceDefinition, CRD);
    await eventually(async () => !(await box.get(CustomResourceDefinition, CRD)));
    await box.apply(addressConfigMap('192.0.2.2'));
    const args = [
      '-report-ingress-status=true',
      '-nginx-configmaps',
      'default/nginx-config',
      '-enable-leader-election=false',
      '-leader-election-lock-name=unused',
    ];
    const weir = await box.startWeir({ args });
    await weir.settled();
    expect(await weir.reconciles('ingressStatus')).toBe(2);
    expect(await box.get(Lease, 'weir-system/unused')).toBeUndefined();
    await weir.stop();
  });

  test("crds install creates and updates Weir's own CRD, and never overwrites another's", async () => {
    const install = () => box.weir('crds', 'install').then(({ stdout, stderr }) => (stdout + stderr).trim());
    const alter = (metadata) =>
      box.patch(CustomResourceDefinition, CRD, { metadata, spec: { names: { singular: 'altered' } } });
    expect([await install(), await install()]).toEqual([`${CRD} created`, `${CRD} unchanged`]);
    expect(await box.list(WeirConfig)).toEqual([]);
    await alter({});
    expect(await install()).toBe(`${CRD} updated`);
    await alter({ annotations: null });
    expect(await install()).toBe(`${CRD} kept, because something else installed it`);
    expect((await box.get(CustomResourceDefinition, CRD)).spec.names.singular).toBe('altered');
  });
});
