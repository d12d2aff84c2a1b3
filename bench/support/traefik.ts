import { startDaemon } from '../../src/testing/index.ts';
import { cleanEnv } from '../../test/support/weir-process.ts';

export function startTraefik(traefik, box, port, args = [], provider = 'kubernetesIngress') {
  return startDaemon(
    traefik,
    [
      '--global.checkNewVersion=false',
      '--global.sendAnonymousUsage=false',
      `--providers.${provider}=true`,
      ...(provider.endsWith('NGINX') ? [`--providers.${provider}.allowSnippetAnnotations=true`] : []),
      `--entryPoints.web.address=127.0.0.1:${port}`,
      ...args,
    ],
    cleanEnv({ KUBECONFIG: box.plane.kubeconfig }),
  );
}
