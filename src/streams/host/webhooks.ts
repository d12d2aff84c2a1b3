import { setTimeout as sleep } from 'node:timers/promises';
import { keepCertificate } from '../webhooks/keep-certificate.ts';
import { mountedCertificate } from '../webhooks/mounted-certificate.ts';
import type { Installation, Webhooks } from '../webhooks/registration.ts';
import { serveWebhooks, type WebhookServerOptions } from '../webhooks/server.ts';
import type { BackgroundService } from './reconciler.ts';

export interface WebhookFlags {
  readonly webhookHost?: string;
  readonly webhookCertDir?: string;
  readonly webhookCertValidity: number;
  readonly webhookShutdownDelay: number;
}

/** Serves a program's webhooks. It is ready once the API server trusts its certificate. */
export async function startWebhooks(
  webhooks: Webhooks,
  installation: Installation,
  flags: WebhookFlags,
  options: WebhookServerOptions,
): Promise<BackgroundService> {
  const { webhookHost, webhookCertDir, webhookCertValidity: validityMs } = flags;
  const server = await serveWebhooks(webhooks, options);
  const url =
    webhookHost && `https://${webhookHost.includes(':') ? `[${webhookHost}]` : webhookHost}:${server.port}`;
  const serving$ = webhookCertDir
    ? mountedCertificate(webhookCertDir, options.log)
    : keepCertificate({ ...options, webhooks, installation: { ...installation, url }, validityMs });
  let isReady = false;
  const subscription = serving$.subscribe((serving) => {
    server.use(serving);
    isReady ||= serving.isTrusted;
  });
  return {
    isReady: () => isReady,
    async stop() {
      // The Service goes on sending requests for a moment after readiness has failed.
      if (isReady && !url) await sleep(flags.webhookShutdownDelay);
      subscription.unsubscribe();
      await server.close();
    },
  };
}
