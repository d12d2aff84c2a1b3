import { sameData } from '../../../../streams/index.ts';
import { forwardsOf, handlersOf, type ActualBalancer, type Listener } from '../model.ts';

/** Whether a replaced load balancer may let in something that its successor keeps out. */
export function isLessProtected(old: ActualBalancer, successor: ActualBalancer): boolean {
  const protectionOf = (listener: Listener): unknown => [
    listener.port,
    listener.protocol,
    listener.sslPolicy,
    listener.mutualAuth,
    // False under `ssl-redirect`.
    forwardsOf(handlersOf([listener])).size > 0,
  ];
  const hasEqual = (listener: Listener): boolean =>
    successor.listeners.some((each) => sameData(protectionOf(each), protectionOf(listener)));
  return (
    old.scheme === 'internet-facing' ||
    (!!successor.webAcl && successor.webAcl !== old.webAcl) ||
    (!!successor.shieldProtection && !old.shieldProtection) ||
    old.securityGroups.length === 0 ||
    !sameData(old.securityGroups, successor.securityGroups) ||
    old.listeners.some((each) => forwardsOf(handlersOf([each])).size > 0 && !hasEqual(each))
  );
}
