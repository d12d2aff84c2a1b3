import { get } from 'node:https';
import { text } from 'node:stream/consumers';
import { loadKubeConfig } from '../../src/streams/index.ts';

/** The lines of the API server's own metrics. */
export async function serverMetrics(plane) {
  const options = {};
  await loadKubeConfig(plane.kubeconfig).applyToHTTPSOptions(options);
  const response = await new Promise((resolve, reject) =>
    get(`https://127.0.0.1:${plane.port}/metrics`, options, resolve).on('error', reject),
  );
  return (await text(response)).split('\n');
}
