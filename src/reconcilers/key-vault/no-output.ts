import { eachObject, gone, type Change, type Collection, type Reconcile } from '../../streams/index.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { byOutput } from './output.ts';

function lacksOutput(resource: AzureKeyVaultSecret | undefined): boolean {
  return !!resource && byOutput(resource).length === 0;
}

export function gainsOrLosesOutput({ before, after }: Change<AzureKeyVaultSecret>): boolean {
  return lacksOutput(before) !== lacksOutput(after);
}

/** Says on a resource that names no output that Weir does nothing for it. */
export function reportNoOutput(resources: Collection<AzureKeyVaultSecret>): Reconcile {
  return eachObject(resources, async (resource, { events }) => {
    const topic = 'output';
    if (lacksOutput(resource)) {
      const message =
        "it names no output, so Weir does nothing for it: add spec.output.secret or spec.output.configMap, or run akv2k8s's env injector beside Weir";
      await events.failing(AzureKeyVaultSecret, resource, { topic, reason: 'NoOutput', message });
    } else {
      await events.recovered(AzureKeyVaultSecret, resource, {
        topic,
        reason: 'Recovered',
        message: 'it names an output',
      });
    }
    return gone();
  });
}
