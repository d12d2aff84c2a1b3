// What the Node peers share: the job itself, and a queue, which none of their libraries has. As in Weir's, a changed
// object goes ahead of a backlog.
const CONCURRENCY = 16;

/** `write(ingress, status)` publishes, and resolves when the server has answered. */
export function ingressStatusJob(write) {
  const ingresses = new Map();
  const [changed, backlog] = [new Set(), new Set()];
  const running = new Set();
  let address;

  const isWrong = (ingress) =>
    address &&
    ingress?.spec.ingressClassName === 'nginx' &&
    ingress.status?.loadBalancer?.ingress?.[0]?.ip !== address;

  function pump() {
    for (const waiting of [changed, backlog]) {
      for (const key of waiting) {
        if (running.size >= CONCURRENCY) return;
        if (running.has(key)) continue;
        waiting.delete(key);
        if (!isWrong(ingresses.get(key))) continue;
        running.add(key);
        write(ingresses.get(key), { loadBalancer: { ingress: [{ ip: address }] } })
          .catch(() => waiting.add(key))
          .finally(() => (running.delete(key), pump()));
      }
    }
  }

  const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
  return {
    put(ingress) {
      ingresses.set(keyOf(ingress), ingress);
      if (isWrong(ingress)) changed.add(keyOf(ingress));
      pump();
    },
    remove: (ingress) => ingresses.delete(keyOf(ingress)),
    configure({ data }) {
      address = data['external-status-address'];
      for (const key of ingresses.keys()) backlog.add(key);
      pump();
    },
  };
}
