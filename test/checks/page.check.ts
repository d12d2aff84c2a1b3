import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { chromium } from 'playwright-core';
import { weir as program } from '../../src/app/weir.ts';
import { Ingress, rulesOf, Service } from '../../src/streams/index.ts';
import { freePorts } from '../../src/testing/index.ts';
import { FROZEN, refuseIngressStatus } from '../support/admission-policy.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, ingress } from '../support/fixtures.ts';
import { ingressClass, loopbackNginx } from '../support/nginx.ts';
import { startProxy } from '../support/proxy.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { toolPath } from '../support/tools.ts';

const VIEWS = { wide: { width: 1360, height: 960 }, narrow: { width: 375, height: 760 } };
const SECRET = 'do-not-show-this';
const SCREENSHOTS = process.env.WEIR_SCREENSHOTS;

describeWith(['chromium', 'nginx'], 'the live page', () => {
  let box, proxy, weir, nginx, debugAddress, browser, page;
  const [complaints, requests] = [[], []];

  const verdict = (name) => page.getByRole('heading', { level: 2, name }).waitFor();
  const lane = (name) => page.getByRole('group', { name, exact: true });
  const marblesOn = (name) =>
    lane(name)
      .getByRole('button')
      .evaluateAll((all) => all.map(({ title }) => title));
  const countOn = async (name) =>
    (await marblesOn(name)).reduce((sum, title) => sum + parseInt(title.replace(',', '')), 0);
  const details = () => page.getByRole('complementary');
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  const site = (name, options) => ingress(name, { labels: { team: 'web' }, ...options });
  const sections = (team = 'web') => ({
    nginx: { debounce: '600ms', maxWait: '5s', namespaces: ['default'] },
    ingressStatus: {
      selector: { matchLabels: { team } },
      configMap: { namespace: 'default', name: 'nginx-config' },
    },
  });
  const start = (options) =>
    box.startWeir({
      port: proxy.port,
      env: { POD_NAME: 'weir-7c9d5-x2k4q' },
      args: [...nginx.args, `--debug-address=${debugAddress}`, '--lease-duration=6s'],
      ...options,
    });

  /** Checks that nothing overflows at either width, and on request saves each view. */
  async function look(name) {
    for (const view of ['narrow', 'wide']) {
      await page.setViewportSize(VIEWS[view]);
      const overflows = () =>
        [document.documentElement, ...document.querySelectorAll('aside')].some(
          (each) => each.scrollWidth > each.clientWidth,
        );
      await eventually(async () => !(await page.evaluate(overflows)));
      for (const colorScheme of SCREENSHOTS ? ['dark', 'light'] : []) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(SCREENSHOTS, `${name}-${view}-${colorScheme}.png`) });
      }
    }
  }

  beforeAll(async () => {
    box = await startSandbox({ sections: ['ingressStatus', 'nginx'], audit: false });
    proxy = await startProxy(box.plane.port);
    const service = {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web' },
      spec: { ports: [{ port: 80 }] },
    };
    await box.apply([addressConfigMap('192.0.2.1'), ingressClass(), service]);
    nginx = await loopbackNginx();
    debugAddress = `127.0.0.1:${(await freePorts(1))[0]}`;
    weir = await start();
    browser = await chromium.launch({
      executablePath: toolPath('chromium'),
      args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
    });
    page = await browser.newPage({ viewport: VIEWS.wide, reducedMotion: 'reduce' });
    page.setDefaultTimeout(45_000);
    page
      .on('request', (request) => requests.push(request.url()))
      .on('pageerror', (error) => complaints.push(error.message))
      .on(
        'console',
        (message) =>
          message.type() === 'error' && !message.text().includes('net::') && complaints.push(message.text()),
      );
    await page.goto(`${weir.debugUrl}/?seconds=${SCREENSHOTS ? 20 : 300}`);
  });
  afterAll(async () => {
    await browser?.close();
    await box?.stop();
    await proxy?.stop();
  });

  test('with nothing turned on, it says what it is and what to do next', async () => {
    await verdict('Nothing is turned on yet');
    await look('welcome');
    const command = await page.locator('pre').textContent();
    await box.apply(command.split('\n').slice(1, -1).join('\n'));
    await lane('ingressStatus').waitFor();
    await box.configure(sections());
    await verdict('Nothing is failing');
  });

  test('a change flows through filter and debounce to a run, and neither an unrelated one nor the Lease is work', async () => {
    for (const name of ['shop', 'blog', 'docs']) {
      const runs = await countOn('nginx runs');
      await box.apply(site(name));
      for (const size of ['2m', '3m'])
        await box.patch(Ingress, `default/${name}`, {
          metadata: { annotations: { 'nginx.org/client-max-body-size': size } },
        });
      await eventually(async () => expect(await countOn('nginx runs')).toBeGreaterThan(runs));
    }
    // Runs that are close in time share a marble, which names only the first few.
    await eventually(async () =>
      expect((await marblesOn('nginx runs')).join()).toContain('shop.example.com'),
    );
    await box.create(Service, {
      metadata: { name: 'unrelated', namespace: 'default' },
      spec: { ports: [{ port: 80 }] },
    });
    await lane('Service').getByRole('button', { name: 'default/unrelated' }).click();
    await details().getByText('and passed no filter').waitFor();
    await eventually(async () => expect(await countOn('nginx filter')).toBeGreaterThanOrEqual(9));
    expect((await marblesOn('nginx debounce')).join()).toContain('shop.example.com');
    await page.getByText(/more watches/).click();
    await lane('Lease weir-system weir-default').waitFor();
    expect(await marblesOn('Lease weir-system weir-default')).toEqual([]);
    await page.getByText(/more watches/).click();

    await page.goto(page.url().replace(/#.*/, '#queue=nginx&key=shop.example.com'));
    await details()
      .getByRole('list', { name: 'Reads' })
      .getByRole('link', { name: 'Service default/web' })
      .waitFor();
    await details()
      .locator('details')
      .last()
      .evaluate((run) => (run.open = true));
    expect(await details().locator('.chain').last().innerText()).toMatch(
      /Cause.*Ingress default\/shop added.*Filter.*passed.*Debounce.*Held for.*Run.*Writes.*serve host shop.*Outcome.*Done/s,
    );
    await look('chain');
    await details().getByRole('button', { name: 'Close' }).click();
  });

  test("every section's selectors show, and follow an edit", async () => {
    await lane('nginx').getByText('namespaces: default').waitFor();
    await box.configure(sections('docs'));
    await lane('ingressStatus').getByText('selector: team=docs').waitFor();
    await box.configure(sections());
  });

  test('a refused write and a refused object stay on top for as long as they fail, as text that can be selected', async () => {
    const allow = await refuseIngressStatus(box, 'default/shop', "object.metadata.name != 'shop'");
    await box.apply([
      addressConfigMap('192.0.2.2'),
      site('wiki', { annotations: { 'nginx.org/server-snippets': 'gzip on;' } }),
    ]);
    await verdict('2 objects are failing');
    const problems = page.getByRole('region', { name: 'Problems' });
    await problems.getByText('server-snippets').waitFor();
    await problems.getByText(FROZEN).selectText();
    const asked = requests.length;
    await eventually(() => requests.length > asked + 3);
    expect(await page.evaluate(() => getSelection().toString())).toContain(FROZEN);
    await page.evaluate(() => getSelection().empty());
    await look('refused');

    await problems.getByRole('link', { name: 'Ingress default/shop' }).click();
    await details().getByText('refused', { exact: true }).waitFor();
    await details()
      .getByText(/Repeated \d+ time/)
      .waitFor();
    await look('refused-details');
    await page.keyboard.press('Escape');

    await allow();
    await box.apply(addressConfigMap('192.0.2.3'));
    await box.delete(Ingress, 'default/wiki');
    await verdict('Nothing is failing');
  });

  test("users' text stays text, and a Secret's data is in no answer", async () => {
    const tls = site('secure');
    tls.spec.tls = [{ secretName: 'key' }];
    await box.apply([
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'key' },
        type: 'kubernetes.io/tls',
        stringData: { 'tls.crt': SECRET, 'tls.key': SECRET },
      },
      tls,
      addressConfigMap('<img src=x onerror=alert(1)>'),
    ]);
    await page.getByText('<img src=x').waitFor();
    expect(await page.locator('img').count()).toBe(0);

    const ask = async (path) => (await fetch(`${weir.debugUrl}/${path}`)).text();
    await eventually(async () =>
      expect(await ask('why?kind=secret&name=key')).toContain('secure.example.com'),
    );
    const answers = await Promise.all(['why?kind=secret&name=key', 'search?q=key', 'timeline'].map(ask));
    expect(answers.join()).not.toMatch(new RegExp(`${SECRET}|${btoa(SECRET).slice(0, 20)}`));
    await box.delete(Ingress, 'default/secure');
    await box.apply(addressConfigMap('192.0.2.3'));
    await verdict('Nothing is failing');
  });

  test('a burst of 1,000 is counted whole, and search finds one of them', async () => {
    await page.getByLabel('Time window').selectOption('900');
    const { ingressStatus } = sections();
    await box.configure({ ingressStatus: { ...ingressStatus, ingressClass: 'other' } });
    await box.section('ingressStatus');
    const before = await weir.reconciles('ingressStatus');
    await times(1000, (n) => box.create(Ingress, site(`tenant-${n}`, { className: 'other' })));
    await eventually(async () =>
      expect(await countOn('ingressStatus runs')).toBeGreaterThanOrEqual(before + 1000),
    );
    await eventually(async () =>
      expect(await countOn('ingressStatus runs')).toBe(await weir.reconciles('ingressStatus')),
    );
    if (SCREENSHOTS) await page.getByLabel('Time window').selectOption('30');

    await page.getByRole('combobox', { name: 'Find an object' }).fill('Tenant-73');
    await page.getByText('11 matches').waitFor();
    await look('search');
    await page.getByRole('option', { name: 'Ingress default/tenant-737' }).click();
    await details().getByText('update Ingress default/tenant-737 status').waitFor();
    await page.keyboard.press('Escape');
  });

  test('it works by keyboard alone', async () => {
    const { keyboard } = page;
    await page.goto(`${weir.debugUrl}/?seconds=120`);
    await verdict('Nothing is failing');
    await keyboard.press('/');
    await keyboard.type('ingress tenant-99');
    await page.getByText('11 matches').waitFor();
    for (const key of ['ArrowDown', 'ArrowDown', 'ArrowUp']) await keyboard.press(key);
    const chosen = await page.getByRole('listbox').getByRole('option').nth(1).innerText();
    await keyboard.press('Enter');
    await details().getByRole('heading', { name: chosen }).waitFor();
    expect(await focused()).toBe('Details');
    await keyboard.press('Escape');
    await eventually(async () => (await focused()) === 'Find an object');

    await keyboard.press('Tab');
    await keyboard.press('p');
    await page.getByText('Paused at').waitFor();
    const frozen = await marblesOn('ingressStatus runs');
    await box.apply(site('late', { className: 'other' }));
    await eventually(async () =>
      expect(await (await fetch(`${weir.debugUrl}/timeline`)).text()).toContain('default/late'),
    );
    const asked = requests.length;
    await eventually(() => requests.length > asked + 1);
    expect(await marblesOn('ingressStatus runs')).toEqual(frozen);

    await eventually(async () => (await keyboard.press('Tab'), (await focused()) === frozen.at(-1)));
    await keyboard.press('ArrowLeft');
    expect(await focused()).toBe(frozen.at(-2));
    await keyboard.press('Enter');
    await details().getByRole('heading', { level: 2 }).waitFor();
    await look('keyboard');
    await keyboard.press('Escape');
    await keyboard.press('p');
    await eventually(async () => expect(await marblesOn('ingressStatus runs')).not.toEqual(frozen));
  });

  test('an outage of the API server is named, with its watches, until it ends', async () => {
    proxy.admit('refuse');
    proxy.reset();
    await verdict('The API server cannot be reached');
    await page
      .getByRole('article')
      .filter({ hasText: 'cannot reach the API server' })
      .getByText('Ingress', { exact: true })
      .first()
      .waitFor();
    await look('outage');
    proxy.admit('pass');
    await verdict('Nothing is failing');
  });

  test('it notices a hung, a stopped and a restarted process, and names a missing role', async () => {
    weir.signal('SIGSTOP');
    await page.getByRole('alert').getByText('hung').waitFor();
    await verdict('The state is unknown');
    weir.signal('SIGCONT');
    await verdict('Nothing is failing');

    await weir.stop();
    await page.getByRole('alert').getByText('has stopped').waitFor();
    await look('stopped');
    const token = await box.account('powerless', { cluster: [], namespace: [] });
    weir = await start({ user: { token } });
    await page.getByText('The process restarted').waitFor();
    await page.getByText('may not list and watch weirconfigs').waitFor();
    await look('restarted');
    await page.getByRole('button', { name: 'Dismiss' }).click();
    await box.account('powerless', rulesOf(program, ['ingressStatus']));
    await verdict('Nothing is failing');
  });

  test('a hidden tab asks nothing, and on waking notices a restart that it slept through', async () => {
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await setHidden(true);
    await weir.stop();
    const asked = requests.length;
    weir = await start();
    await eventually(weir.isLeader);
    expect(requests).toHaveLength(asked);
    await setHidden(false);
    await page.getByText('The process restarted').waitFor();
  });

  test('it loaded nothing from elsewhere, and raised no error', () => {
    expect(requests.filter((url) => !url.startsWith(`http://${debugAddress}/`))).toEqual([]);
    expect(complaints).toEqual([]);
  });
});
