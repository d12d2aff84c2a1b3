import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { times } from '../../test/support/client.ts';
import { eventually } from '../../test/support/eventually.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { polls } from '../../test/support/vault-outputs.ts';
import { startVaultServer, vaultSecret } from '../../test/support/vault-server.ts';
import { atMost, figure, medians } from '../support/results.ts';

const POLLS = 10;
const access = [{ vaults: ['main'], namespaces: ['default'] }];

/** Resources, four to a secret, in a vault where nothing changes. */
export async function run({ scale, runs }) {
  const resources = Math.round(2000 * scale);
  const objects = Math.ceil(resources / 4);
  const result = await medians(runs, () => measure(resources, objects));
  return [
    figure(`First sync of ${resources} resources over ${objects} secrets`, result.syncMs, 'ms'),
    figure('CPU for the first sync', result.syncCpuMs, 'ms'),
    atMost(`Kubernetes writes in ${POLLS} polls`, result.writes, 0, ''),
    atMost('Vault requests a resource and poll', result.requests / resources, 0.05, ''),
    figure('CPU a poll', result.pollCpuMs, 'ms'),
    figure('Heap', result.heapMb, 'MB'),
    atMost('Peak RSS', result.peakRssMb, 400, 'MB'),
  ];
}

async function measure(resources, objects) {
  const azure = await startVaultServer();
  const box = await startSandbox({ sections: ['keyVault'], crds: ['key-vault'] });
  try {
    const vault = azure.vault();
    vault.now = () => Date.now() - 86_400_000;
    for (let i = 0; i < objects; i++) vault.setSecret(`s${i}`, `value ${i}`);
    await times(resources, (i) =>
      box.create(AzureKeyVaultSecret, vaultSecret(`r${i}`, { object: { name: `s${i % objects}` } })),
    );
    await box.configure({ keyVault: { access, pollInterval: '1h' } });

    const startedAt = performance.now();
    const weir = await box.startWeir({ args: azure.args, env: azure.env });
    const reads = () => azure.requests.filter(({ name, status }) => name && status === 200).length;
    await eventually(() => reads() >= objects, { everyMs: 200, timeoutMs: 600_000 });
    await eventually(() => weir.settled(100), { timeoutMs: 1_800_000 });
    const syncMs = performance.now() - startedAt;
    const syncCpuMs = (await weir.memory()).cpuMs;
    const synced = (await box.list(AzureKeyVaultSecret)).filter(({ status }) => status?.secretHash).length;
    if (synced !== resources) throw new Error(`only ${synced} of ${resources} resources were synced`);

    // Long enough for a whole list, so that no two polls merge.
    await box.configure({ keyVault: { access, pollInterval: `${Math.max(1000, 2 * objects)}ms` } });
    await box.section('keyVault');
    const writes = (await box.writes()).length;
    const { cpuMs } = await weir.memory();
    const from = azure.requests.length;
    await polls(azure, POLLS);
    const requests = azure.requests.slice(from);
    const starts = requests.flatMap(({ startsList }, position) => (startsList ? [position] : []));
    const after = await weir.memory();
    return {
      syncMs,
      syncCpuMs,
      writes: (await box.writes()).length - writes,
      requests: (starts[POLLS] - starts[0]) / POLLS,
      pollCpuMs: (after.cpuMs - cpuMs) / POLLS,
      heapMb: after.heapUsed / 2 ** 20,
      peakRssMb: after.peakRss / 2 ** 20,
    };
  } finally {
    await Promise.all([box.stop(), azure.stop()]);
  }
}
