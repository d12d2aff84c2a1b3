import { deepStrictEqual } from 'node:assert';
import { ConfigMap, Ingress } from '../../../src/streams/index.ts';
import { addressConfigMap, addressesOf, ingress } from '../../support/fixtures.ts';

const namespace = 'soak-status';
const className = 'soak-status';
const NAMES = ['a', 'b', 'c', 'd'];

export async function start(box) {
  const setAddress = (address) => box.apply(addressConfigMap(address, 'address', namespace));
  await box.namespace(namespace);
  await setAddress('192.0.2.1');
  await box.apply([
    ...NAMES.map((name) => ingress(name, { namespace, className })),
    ingress('foreign', { namespace, className: 'other' }),
  ]);

  const blanked = [];
  const watching = box.plane.cluster
    .watch(Ingress, { namespace })
    .changes$.subscribe(({ key, before, after }) => {
      // A restore of etcd takes an Ingress back to a version from before its address.
      const isEdit = Number(after?.metadata.resourceVersion) > Number(before?.metadata.resourceVersion);
      if (isEdit && addressesOf(before) && !addressesOf(after)) blanked.push(key);
    });

  return {
    config: { ingressStatus: { ingressClass: className, configMap: { namespace, name: 'address' } } },
    edit(random) {
      const pick = (items) => items[Math.floor(random() * items.length)];
      const name = pick(NAMES);
      return pick([
        () => setAddress(`192.0.2.${pick([1, 2, 3, 4])}`),
        () => setAddress('not an address'),
        () => box.delete(ConfigMap, `${namespace}/address`),
        () => box.apply(ingress(name, { namespace, className })),
        () => box.delete(Ingress, `${namespace}/${name}`),
        () =>
          box.patchStatus(Ingress, `${namespace}/${name}`, {
            loadBalancer: { ingress: [{ ip: '203.0.113.1' }] },
          }),
      ])();
    },
    heal: () => setAddress('192.0.2.9'),
    async check() {
      const address = (await box.get(ConfigMap, `${namespace}/address`)).data['external-status-address'];
      for (const each of await box.list(Ingress, { namespace }))
        deepStrictEqual(addressesOf(each), each.metadata.name === 'foreign' ? '' : address);
      deepStrictEqual(blanked, [], 'a published address was blanked');
    },
    stop: () => watching.unsubscribe(),
  };
}
