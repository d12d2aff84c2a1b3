import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { Agent } from 'node:http';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ConfigMap, Ingress, IngressClass, Lease } from '../../src/streams/index.ts';
import { freePorts } from '../../src/testing/index.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap } from '../support/fixtures.ts';
import { ingressClass, loopbackNginx, minion, route, startLocalBackend } from '../support/nginx.ts';
import { reloaded, WORKERS } from '../support/nginx-workers.ts';
import { startProxy } from '../support/proxy.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { cleanEnv, WEIR } from '../support/weir-process.ts';

describeWith(['nginx', 'taskset'], 'The NGINX process', () => {
  const section = { allowExternalName: true, configMap: { namespace: 'default', name: 'nginx-config' } };
  const held = [];
  let box, web, temp, link, main;

  const site = (name, options = {}) => route(name, `${name}.test`, [['Prefix', '/', 'web', 'http']], options);
  async function answers(replica, name, status) {
    await eventually(async () => expect(await replica.nginx.status(`http://${name}.test`)).toBe(status));
    await reloaded(replica.weir.pid);
  }
  const isClosed = (replica) =>
    expect(replica.nginx.status('http://first.test')).rejects.toThrow('ECONNREFUSED');
  const loads = ({ weir }) => weir.logs.filter(({ msg }) => msg === 'NGINX loaded a configuration').length;
  const foldersOf = async ({ nginx }) =>
    (await readdir(temp))
      .filter((name) => name.startsWith(`weir-nginx-${nginx.httpPort}-`))
      .map((name) => join(temp, name));
  const setKeys = (data) => box.patch(ConfigMap, 'default/nginx-config', { data });
  const says = (text) => eventually(async () => expect((await box.section('nginx')).message).toContain(text));

  async function start({
    nginx = undefined,
    args = [],
    workers = [`--nginx-workers=${WORKERS}`],
    ...options
  } = {}) {
    nginx ??= await loopbackNginx();
    return {
      nginx,
      weir: await box.startWeir({
        args: [...nginx.args, ...workers, ...args],
        env: { TMPDIR: temp },
        ...options,
      }),
    };
  }

  beforeAll(async () => {
    temp = await mkdtemp(join(tmpdir(), 'weir-temp-'));
    box = await startSandbox({ sections: ['nginx'] });
    link = await startProxy(box.plane.port);
    web = await startLocalBackend('web', 'default', ({ url }, response) =>
      url === '/slow' ? held.push(response) : response.end('page'),
    );
    await box.apply([ingressClass(), addressConfigMap('192.0.2.1'), web.service, site('first')]);
    await box.apply(site('bad', { annotations: { policies: 'waf' } }));
  });
  afterAll(async () => {
    await box?.stop();
    await link?.stop();
    web?.stop();
    await rm(temp, { recursive: true, force: true });
  });

  test('with no section or in a dry run, a replica starts nothing and is not ready, and then it serves', async () => {
    main = await start({ port: link.port });
    await eventually(() => expect(main.weir.output()).toContain('nothing is turned on'));
    expect(await main.weir.status('/readyz')).toBe(503);
    await box.configure({ nginx: { ...section, dryRun: true } });
    await eventually(() => expect(main.weir.output()).toMatch(/dry run: would .*serve host first\.test/));
    await eventually(() => expect(main.weir.output()).toContain('dry run: would create Event'));
    await isClosed(main);
    expect([await main.weir.status('/readyz'), await box.events(Ingress, 'default/bad')]).toEqual([503, []]);

    await box.configure({ nginx: section });
    await main.weir.ready();
    expect(await main.nginx.status('http://first.test')).toBe(200);
    expect((await stat((await foldersOf(main))[0])).mode & 0o777).toBe(0o700);
  });

  test('a burst shares reloads, which drop no request', async () => {
    const before = loads(main);
    const statuses = new Set();
    let isDone = false;
    const traffic = times(4, async () => {
      while (!isDone) statuses.add(await main.nginx.status('http://first.test').catch(String));
    });
    const slow = main.nginx.request('http://first.test/slow');
    await eventually(() => held.length === 1);
    await times(60, (index) => box.apply(site(`burst-${index}`))).finally(async () => {
      await times(60, (index) => answers(main, `burst-${index}`, 200), 1).finally(() => (isDone = true));
    });
    await traffic;
    held.pop().end('at last');
    expect([[...statuses], (await slow).content]).toEqual([[200], 'at last']);
    expect(loads(main) - before).toBeLessThan(30);
  });

  test('a change that alters no route causes no reload', async () => {
    await main.weir.settled();
    const [before, reconciles] = [loads(main), await main.weir.reconciles('nginx')];
    await box.apply(
      site('first', { annotations: { 'proxy-read-timeout': '1m', 'upstream-zone-size': '1m' } }),
    );
    await eventually(async () => (await main.weir.reconciles('nginx')) > reconciles);
    await main.weir.settled();
    expect(loads(main)).toBe(before);
  });

  test('NGINX is started again if it dies', async () => {
    const pidOf = async () => Number(await readFile(join((await foldersOf(main))[0], 'nginx.pid'), 'utf8'));
    const pid = await pidOf();
    process.kill(pid, 'SIGKILL');
    await eventually(async () => expect(await pidOf()).not.toBe(pid));
    await main.weir.ready();
    await answers(main, 'first', 200);
    expect(main.weir.output()).toContain('NGINX ended with SIGKILL');
  });

  test('a guarding ConfigMap key keeps a new replica from starting, while the old one goes on', async () => {
    await setKeys({ 'http-snippets': 'deny all;' });
    await says('http-snippets is not supported');
    await box.apply(site('second'));
    await answers(main, 'second', 200);

    const standby = await start();
    await eventually(async () => (await standby.weir.reconciles('nginx')) > 60);
    await eventually(() => expect(standby.weir.output()).toContain('new replicas wait'));
    await isClosed(standby);
    expect([await standby.weir.status('/readyz'), await main.weir.status('/readyz')]).toEqual([503, 200]);

    await setKeys({ 'http-snippets': null });
    await standby.weir.ready();
    expect([await standby.nginx.status('http://burst-59.test'), loads(standby)]).toEqual([200, 1]);
    expect(await standby.weir.isLeader()).toBe(false);

    // Killed outright, it leaves no NGINX behind, and its successor removes its files.
    const [left] = await foldersOf(standby);
    await standby.weir.stop('SIGKILL');
    await eventually(() => isClosed(standby));
    const successor = await start({ nginx: standby.nginx });
    await successor.weir.ready();
    expect(await foldersOf(successor)).not.toContain(left);
    await successor.weir.stop();
  });

  test('a mistyped class or namespace is not applied, here or on a new replica, and a deleted class is still served', async () => {
    await eventually(async () => !!(await box.get(Lease, 'weir-system/nginx.default.settings')));
    await box.configure({ nginx: { ...section, ingressClass: 'ngnix', namespaces: ['defualt'] } });
    await says(
      'no IngressClass named ngnix has an NGINX controller name, so the settings before this edit stay in use',
    );
    await says('namespace defualt does not exist');
    await box.delete(IngressClass, 'nginx');
    await says('IngressClass nginx is gone');
    await box.apply(site('meanwhile'));
    const standby = await start();
    await standby.weir.ready();
    for (const replica of [main, standby]) await answers(replica, 'meanwhile', 200);
    await standby.weir.stop();
    await box.apply(ingressClass());
    await box.configure({ nginx: section });
    await eventually(async () => expect((await box.section('nginx')).state).toBe('Running'));
  });

  test('NGINX goes on serving without the Lease, the API server or the section', async () => {
    const key = 'weir-system/weir-default';
    await box.patch(Lease, key, { spec: { holderIdentity: 'another', leaseDurationSeconds: 3600 } });
    await eventually(async () => !(await main.weir.isLeader()));
    await box.apply(site('third'));
    await answers(main, 'third', 200);

    link.admit('refuse');
    link.reset();
    await eventually(() => expect(main.weir.output()).toMatch(/ECONNRESET|socket|EPIPE/));
    expect([await main.nginx.status('http://first.test'), await main.weir.status('/readyz')]).toEqual([
      200, 200,
    ]);
    link.admit('pass');
    await box.patch(Lease, key, { spec: { holderIdentity: null } });

    await box.configure({});
    expect(await box.section('nginx')).toMatchObject({ state: 'Off' });
    await box.delete(Ingress, 'default/third');
    await main.weir.settled();
    expect(await main.nginx.status('http://third.test')).toBe(200);
    await box.configure({ nginx: section });
    await answers(main, 'third', 404);
    expect(await main.nginx.status('http://first.test')).toBe(200);
  });

  test('a restart writes nothing, and SIGTERM fails readiness, then drains and cleans up', async () => {
    await box.section('nginx');
    await main.weir.settled();
    await main.weir.stop();
    const writes = await box.writes();
    main = await start({ args: ['--nginx-shutdown-delay=2s'] });
    await main.weir.settled();
    expect(await box.writes()).toEqual(writes);

    const slow = main.nginx.request('http://first.test/slow');
    await eventually(() => held.length === 1);
    main.weir.signal('SIGTERM');
    await eventually(async () => (await main.weir.status('/readyz')) === 503);
    expect(await main.nginx.status('http://first.test')).toBe(200);
    await eventually(() => isClosed(main));
    held.pop().end('drained');
    expect([(await slow).content, await main.weir.exited, await foldersOf(main)]).toEqual(['drained', 0, []]);
  });

  test('a missing or old binary or a busy port is named in status, and the port is taken once it is free', async () => {
    const binary = join(temp, 'old-nginx');
    main = await start({ args: [`--nginx-binary=${binary}`] });
    await says(`cannot run ${binary} (ENOENT)`);
    await writeFile(binary, '#!/bin/sh\necho nginx version: nginx/1.29.8 >&2\n', { mode: 0o700 });
    await says('is NGINX 1.29.8, and Weir needs 1.30 or later');
    expect(await main.weir.stop()).toBe(0);

    const squatter = createServer().listen(main.nginx.httpPort, '127.0.0.1');
    await once(squatter, 'listening');
    main = await start({ nginx: main.nginx });
    await says('Address').finally(() => squatter.close());
    await main.weir.ready();
    await answers(main, 'first', 200);
    await main.weir.stop();
  });

  test('workers are as many as the cores that Weir may use, and old ones end when their time is up', async () => {
    const [, core] = /Cpus_allowed_list:\s*(\d+)/.exec(await readFile('/proc/self/status', 'utf8'));
    const pin = `process.getBuiltinModule('child_process').execSync('taskset -pc ${core} ' + process.pid)`;
    main = await start({
      args: ['--nginx-worker-shutdown-timeout=1s'],
      workers: [],
      nodeArgs: [`--import=data:text/javascript,${pin}`],
    });
    await main.weir.ready();
    const config = await readFile(join((await foldersOf(main))[0], 'nginx.conf'), 'utf8');
    expect(config).toContain('worker_processes 1;');
    const slow = main.nginx.request('http://first.test/slow').catch(({ code }) => code);
    await eventually(() => held.length === 1);
    await box.apply(site('after-old-workers'));
    expect(await slow).toBe('ECONNRESET');
    held.pop();
    await main.weir.stop();
  });

  test('while nobody reads its output, NGINX serves, Weir follows changes, and the dropped lines are counted', async () => {
    const [nginx, [port]] = [await loopbackNginx(), await freePorts(1)];
    const flags = [
      `--kubeconfig=${box.plane.kubeconfig}`,
      '--namespace=weir-system',
      `--http-address=127.0.0.1:${port}`,
    ];
    const weir = spawn(process.execPath, [WEIR, 'run', ...flags, ...nginx.args], {
      env: cleanEnv({ TMPDIR: temp }),
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    const agent = new Agent({ keepAlive: true });
    try {
      await eventually(async () => (await nginx.status('http://first.test')) === 200);
      const long = { agent, headers: { 'user-agent': '"'.repeat(7000) } };
      await times(500, async () => expect(await nginx.status('http://first.test', long)).toBe(200));
      await box.apply(site('unread'));
      await eventually(async () => (await nginx.status('http://unread.test')) === 200);
      await eventually(async () =>
        expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toMatch(
          /dropped_log_lines_total\{log="access"\} [1-9]/,
        ),
      );
    } finally {
      agent.destroy();
      weir.stdout.resume();
      weir.kill();
      await once(weir, 'close');
    }
  });

  test('weir check lists what a takeover would refuse or route differently', async () => {
    await box.namespace('shop');
    await box.namespace('calm');
    const options = { namespace: 'shop' };
    await box.apply([
      { ...web.service, metadata: { name: 'web', ...options } },
      route('cart', '*.shop.test', [['Prefix', '/cart', 'cart']], options),
      minion('lonely', 'lonely.test', [['Exact', '/', 'cart']], options),
      site('guarded', {
        ...options,
        annotations: { 'nginx.ingress.kubernetes.io/auth-url': 'http://sso.example.com' },
      }),
      site('outside', options),
      site('foreign', { ...options, ingressClassName: 'other', annotations: { policies: 'waf' } }),
      site('plain', { namespace: 'calm' }),
      ingressClass('alb', 'ingress.k8s.aws/alb'),
      site('cloud', {
        ...options,
        ingressClassName: 'alb',
        annotations: { 'alb.ingress.kubernetes.io/listen-ports': '{' },
      }),
    ]);
    await setKeys({ 'main-template': 'x' });
    const { code, stdout } = await box.weir(
      'check',
      '-watch-namespace=shop',
      '-nginx-configmaps=default/nginx-config',
    );
    expect(stdout.split('\n')).toEqual([
      'problem  nginx  ConfigMap key main-template is not supported, and not safe to ignore',
      expect.stringMatching(
        /^refused {2}nginx {2}shop.guarded: auth-url: .* no targetGrants entry of sso.example.com for shop$/,
      ),
      'refused  nginx  shop/lonely: Host lonely.test has no master',
      'refused  nginx  shop/outside: Service shop/web is an ExternalName, which needs allowExternalName',
      'differs  nginx  shop/cart: *.shop.test no longer matches a.b.shop.test',
      'differs  nginx  shop/cart: Prefix /cart no longer matches /cartx',
      expect.stringMatching(/^refused {2}alb {4}shop\/cloud: .*listen-ports/),
      ...`---
# The WeirConfig for a takeover. Keep only the grants that you mean to give.
apiVersion: kube-weir.dev/v1alpha1
kind: WeirConfig
metadata:
  name: default
spec:
  nginx:
    ingressClass: nginx
    configMap:
      namespace: default
      name: nginx-config
    allowExternalName: true
    targetGrants:
      - {namespaces: [shop], targets: [sso.example.com]}
    namespaces:
      - shop
...`.split('\n'),
      '4 refused, 1 routed differently (4 NGINX Ingresses, and all ALB ones, checked)',
      '',
    ]);
    expect(code).toBe(2);
    await box.delete(Ingress, 'shop/cloud');
    expect(await box.weir('check', '--watch-namespace=calm')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^0 refused, 0 /m),
    });
    expect(await box.weir('check', '--watch-namespace=clam')).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('nothing was checked'),
    });
  });
});
