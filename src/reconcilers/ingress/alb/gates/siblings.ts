import { keyFor, type Context, type Pod } from '../../../../streams/index.ts';
import type { AwsAccess } from '../aws/steps.ts';
import type { Shared } from '../stack-run.ts';
import { byPodsOf } from '../targets/bindings.ts';
import { idOf } from '../targets/plan.ts';
import { isHealthy, targetHealthOf, type TargetSync } from '../targets/sync.ts';
import { boundTargets } from '../targets/wanted.ts';
import { boundStatesOf } from './backends.ts';

/** The gate that is named after a Service. It waits for every other target group that sends that Service traffic. */
export function serviceGate(
  { namespace, name, exceptArn }: { namespace?: string; name: string; exceptArn: string },
  shared: Shared,
  { query }: AwsAccess,
  { read }: Context,
): TargetSync['service'] {
  const { bindings, watches } = shared;
  const key = keyFor({ namespace, name });
  const unhealthyPods = async (): Promise<Set<string | undefined>> => {
    const names = new Set<string | undefined>();
    for (const binding of read.input(bindings).lookup(byPodsOf, key)) {
      if (binding.arn === exceptArn) continue;
      const present = await targetHealthOf(query, binding.arn);
      for (const target of await boundTargets(binding, watches, read)) {
        const found = present.get(idOf(target));
        if (!isHealthy(found) && found?.TargetHealth?.State !== 'unused')
          names.add(target.gated?.metadata.name);
      }
    }
    return names;
  };
  let answer: ReturnType<typeof unhealthyPods> | undefined;
  return {
    name,
    isHealthyElsewhere: async ({ metadata }: Pod) =>
      !(await boundStatesOf(key, shared, read)).includes(undefined) &&
      !(await (answer ??= unhealthyPods())).has(metadata.name),
  };
}
