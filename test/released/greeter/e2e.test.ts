import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ConfigMap, configKindOf, crdsOf, installCrd, runProgram } from 'kube-weir';
import { startControlPlane } from 'kube-weir/testing';
import { filter, firstValueFrom } from 'rxjs';
import { Guest } from './greeter.ts';
import { program } from './program.ts';

let plane, running;

beforeAll(async () => {
  plane = await startControlPlane();
  for (const crd of crdsOf(program, ['config', 'greeter'])) await installCrd(plane.cluster, crd);
  running = await runProgram(program, {
    kubeconfig: plane.kubeconfig,
    httpAddress: '127.0.0.1:0',
    debugAddress: '127.0.0.1:0',
  });
});

afterAll(async () => {
  await running?.stop();
  await plane?.stop();
});

test('greets a Guest, follows its own settings live, and repairs the greeting', async () => {
  const send = (request) => firstValueFrom(plane.cluster.send({ namespace: 'default', ...request }));
  const create = (kind, name, spec) =>
    send({
      verb: 'create',
      kind,
      body: { apiVersion: 'example.com/v1', kind: kind.kind, metadata: { name }, spec },
    });
  const greeting$ = plane.cluster.watch(ConfigMap).object$('default/ada-greeting');
  const greetingBecomes = (text) =>
    firstValueFrom(greeting$.pipe(filter((found) => found?.data.text === text)));
  const Config = configKindOf(program);

  await create(Config, 'default', { greeter: {} });
  await create(Guest, 'ada', { name: 'Ada' });
  await greetingBecomes('Hello, Ada!');

  await send({
    verb: 'patch',
    kind: Config,
    name: 'default',
    body: { spec: { greeter: { greeting: 'Welcome' } } },
  });
  await greetingBecomes('Welcome, Ada!');

  await send({ verb: 'delete', kind: ConfigMap, name: 'ada-greeting' });
  const { metadata } = await greetingBecomes('Welcome, Ada!');
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'Guest', name: 'ada' }]);
});
