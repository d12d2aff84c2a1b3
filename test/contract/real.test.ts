import { firstValueFrom } from 'rxjs';
import { defineKind, httpApi, loadKubeConfig } from '../../src/streams/index.ts';
import { startOperator } from '../../src/testing/index.ts';
import { describeWith } from '../support/suite.ts';
import { contract } from './contract.ts';
import { program } from './program.ts';

const apiGroup = 'rbac.authorization.k8s.io';
const Role = defineKind(`${apiGroup}/v1`, 'Role', 'roles', 'Namespaced');
const RoleBinding = defineKind(`${apiGroup}/v1`, 'RoleBinding', 'rolebindings', 'Namespaced');
const ServiceAccount = defineKind('v1', 'ServiceAccount', 'serviceaccounts', 'Namespaced');

describeWith(['kube-controller-manager'], 'a real API server', () =>
  contract(async () => {
    const operator = await startOperator(program, { controllers: ['garbage-collector-controller'] });
    const { plane, client } = operator;
    const opened = new AsyncDisposableStack();
    opened.use(operator);

    async function apiWith(rules) {
      const metadata = { name: 'limited', namespace: 'default' };
      await client.apply(ServiceAccount, { metadata });
      await client.apply(Role, { metadata, rules: rules.map(({ isClusterScoped, ...rule }) => rule) });
      await client.apply(RoleBinding, {
        metadata,
        roleRef: { apiGroup, kind: 'Role', name: metadata.name },
        subjects: [{ kind: 'ServiceAccount', ...metadata }],
      });
      const request = {
        verb: 'create',
        kind: ServiceAccount,
        ...metadata,
        subresource: 'token',
        body: { spec: {} },
      };
      const { token } = (await firstValueFrom(plane.cluster.api.request(request))).status;
      const kubeconfig = await plane.writeKubeconfig({ token });
      return opened.adopt(
        httpApi(() => loadKubeConfig(kubeconfig)),
        (api) => api.close(),
      );
    }
    return { api: plane.cluster.api, apiWith, stop: () => opened.disposeAsync() };
  }),
);
