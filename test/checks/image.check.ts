import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod, copyFile, mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Ingress } from '../../src/streams/index.ts';
import { freePorts } from '../../src/testing/index.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap, addressesOf, ingress } from '../support/fixtures.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const buildah = async (...args) =>
  (await promisify(execFile)('buildah', args, { maxBuffer: 1e8 })).stdout.trim();

// WEIR_BASE_IMAGE and WEIR_MICROMAMBA_IMAGE replace the Dockerfile's two bases, where no registry is in reach.
describeWith(['buildah'], 'the image', () => {
  let box;
  beforeAll(async () => {
    box = await startSandbox({ sections: ['ingressStatus', 'nginx'] });
    await box.apply([
      ingress('web'),
      {
        apiVersion: 'networking.k8s.io/v1',
        kind: 'IngressClass',
        metadata: { name: 'nginx' },
        spec: { controller: 'kube-weir.dev/nginx' },
      },
    ]);
  });
  afterAll(() => box?.stop());

  test.each([
    ['weir', '192.0.2.1'],
    ['nginx', '192.0.2.2'],
  ])(
    'the entry point of the target %s reconciles as its own user, and ends cleanly on SIGTERM',
    async (target, address) => {
      const base = ['BASE_IMAGE', 'MICROMAMBA_IMAGE'].flatMap((name) =>
        process.env[`WEIR_${name}`] ? `--build-arg=${name}=${process.env[`WEIR_${name}`]}` : [],
      );
      const image = await buildah('build', '--quiet', `--target=${target}`, ...base, ROOT).then((output) =>
        output.split('\n').at(-1),
      );
      const { User, Entrypoint, Cmd } = JSON.parse(await buildah('inspect', '--type=image', image)).OCIv1
        .config;
      const container = await buildah('from', image);
      const mount = await mkdtemp(join(tmpdir(), 'weir-image-'));
      const spool = join(mount, 'spool');
      try {
        await mkdir(spool).then(() => chmod(spool, 0o777));
        await copyFile(await box.plane.writeKubeconfig({ token: box.weirToken }), join(mount, 'kubeconfig'));
        await Promise.all([chmod(mount, 0o755), chmod(join(mount, 'kubeconfig'), 0o644)]);
        const inside = ['run', '--network=host', `--volume=${mount}:/credentials:ro`, container, '--'];
        expect(User).toBe('65532:65532');
        // With nothing else writable, a read-only root file system takes nothing away.
        const writable = await buildah(
          ...inside,
          'sh',
          '-c',
          'id -u; find / -xdev -writable ! -type l 2>/dev/null | grep -vE "^/(tmp|var/tmp|run/lock|dev|proc|sys)"; true',
        );
        expect(writable).toBe('65532');
        const shell = (command) => buildah(...inside, 'sh', '-c', command);
        const { metadata, components } = JSON.parse(await shell('cat /opt/weir/sbom.cdx.json'));
        expect(await shell('weir --version')).toBe(metadata.component.version);
        expect(await shell('cat /opt/weir/THIRD-PARTY-NOTICES.txt')).toContain(
          `these ${components.length} packages`,
        );
        if (target === 'nginx')
          expect(Number(/nginx\/1\.(\d+)/.exec(await shell('nginx -v 2>&1'))[1])).toBeGreaterThanOrEqual(30);
        inside.splice(1, 0, `--volume=${spool}:/var/spool/nginx`);

        const [probes, http, https] = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
        await box.apply(addressConfigMap(address));
        await box.configure({
          ingressStatus: { configMap: { namespace: 'default', name: 'nginx-config' } },
          ...(target === 'nginx' && { nginx: {} }),
        });
        const flags = [
          '--kubeconfig=/credentials/kubeconfig',
          '--namespace=weir-system',
          `--http-address=${probes}`,
          '--debug-address=127.0.0.1:0',
          // With these, the process is not ready until NGINX serves.
          ...(target === 'nginx' ? [`--nginx-http-address=${http}`, `--nginx-https-address=${https}`] : []),
        ];
        // The shell prints its process id and becomes the entry point, so that the signal goes where a kubelet's would.
        const child = spawn(
          'buildah',
          [...inside, 'sh', '-c', 'echo $$; exec "$@"', 'sh', ...Entrypoint, ...Cmd, ...flags],
          { stdio: ['ignore', 'pipe', 'inherit'] },
        );
        const closed = once(child, 'close');
        const pid = parseInt((await once(child.stdout, 'data'))[0]);
        try {
          await eventually(async () => (await fetch(`http://${probes}/readyz`)).ok);
          await eventually(async () =>
            expect(addressesOf(await box.get(Ingress, 'default/web'))).toBe(address),
          );
          if (target === 'nginx') {
            expect((await fetch(`http://${http}/`)).status).toBe(404);
            expect(await readdir(spool)).toEqual(['client_body', 'proxy']);
          }
        } finally {
          if (process.env.BUILDAH_ISOLATION === 'chroot') process.kill(pid, 'SIGTERM');
          else child.kill('SIGTERM');
          await closed;
        }
        expect((await closed)[0]).toBe(0);
      } finally {
        await buildah('rm', container);
        await buildah('rmi', image);
        await rm(mount, { recursive: true });
      }
    },
    900_000,
  );
});
