import { albClass, albService } from '../../test/support/alb-fixtures.ts';
import { startAws } from '../../test/support/aws.ts';
import { eventually } from '../../test/support/eventually.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { toolPath } from '../../test/support/tools.ts';

export const patiently = (check) => eventually(check, { everyMs: 500, timeoutMs: 3_600_000 });

/** Says that a scenario is skipped, unless moto is to be had. */
export function hasMoto() {
  if (!toolPath('moto_server')) console.log('SKIP (needs moto_server)');
  return !!toolPath('moto_server');
}

/** Runs `measure(box, aws)` on a cluster that has the class `alb` and the Services `web` and `api`. */
export async function withAlbWorld(section, measure, { audit = false } = {}) {
  const [box, aws] = await Promise.all([startSandbox({ sections: ['alb'], audit }), startAws()]);
  try {
    await box.apply([albClass(), albService('web'), albService('api')]);
    await box.configure({ alb: { ...aws.section, ...section } });
    return await measure(box, aws);
  } finally {
    await Promise.all([box.stop(), aws.stop()]);
  }
}

/** Waits until Weir has made `count` deployments in all, and has none left to make. */
export async function deployments(weir, count) {
  await patiently(async () => (await weir.reconciles('alb')) >= count);
  // Longer than the default debounce, behind which a deployment may still be waiting.
  await patiently(() => weir.settled(1500));
  return weir.reconciles('alb');
}
