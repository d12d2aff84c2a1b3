import { firstValueFrom } from 'rxjs';
import { defineKind, Ingress, nameFromKey } from '../../src/streams/index.ts';
import { eventually } from './eventually.ts';

const apiVersion = 'admissionregistration.k8s.io/v1';
const Binding = defineKind(
  apiVersion,
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
  'Cluster',
);

export const FROZEN = 'Ingress status is frozen during the migration';

/** Has the API server refuse writes to the status of Ingresses, among them `key`. Returns the way to end that. */
export async function refuseIngressStatus(box, key, allowedIf = 'false') {
  const metadata = { name: 'freeze' };
  const rule = {
    apiGroups: ['networking.k8s.io'],
    apiVersions: ['*'],
    operations: ['UPDATE'],
    resources: ['ingresses/status'],
  };
  await box.apply([
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: {
        matchConstraints: { resourceRules: [rule] },
        validations: [{ expression: allowedIf, message: FROZEN }],
      },
    },
    { apiVersion, kind: Binding.kind, metadata, spec: { policyName: 'freeze', validationActions: ['Deny'] } },
  ]);
  const trial = {
    verb: 'patch',
    kind: Ingress,
    ...nameFromKey(key),
    subresource: 'status',
    query: { dryRun: 'All' },
    body: {},
  };
  const isRefused = () =>
    firstValueFrom(box.plane.cluster.api.request(trial)).then(
      () => false,
      ({ message }) => message.includes(FROZEN),
    );
  await eventually(isRefused, { everyMs: 100 });
  return async () => {
    await box.delete(Binding, 'freeze');
    await eventually(async () => !(await isRefused()), { everyMs: 100 });
  };
}
