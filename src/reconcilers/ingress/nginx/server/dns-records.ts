import { isIP } from 'node:net';
import type { Answer, Question } from 'dns-packet';
import type { Server } from '../config/upstreams.ts';

/** The name of one address never changes its meaning, so NGINX may keep it. */
const TARGET_TTL_SECONDS = 3600;

const addressTypeOf = (family: number): 'A' | 'AAAA' => (family === 6 ? 'AAAA' : 'A');

export function recordTypeOf({ isService, family }: Server): Question['type'] {
  return isService ? 'SRV' : addressTypeOf(family);
}

export function recordsOf(server: Server, { name, type }: Question): Answer[] {
  const { addresses, family, port, isService } = server;
  if (type !== recordTypeOf(server)) return [];
  return addresses.map((address): Answer => {
    if (!isService) return { type: addressTypeOf(family), name, ttl: 0, data: address };
    const target = `ip-${address.replaceAll('.', 'x').replaceAll(':', '-')}.invalid`;
    return { type: 'SRV', name, ttl: 0, data: { target, port, priority: 1, weight: 1 } };
  });
}

/** The target of an SRV record spells out its address. Undefined for any other name. */
export function targetRecordsOf({ name, type }: Question): Answer[] | undefined {
  const data = /^ip-(.+)\.invalid$/.exec(name)?.[1]?.replaceAll('x', '.').replaceAll('-', ':');
  if (!data || !isIP(data)) return undefined;
  const own = addressTypeOf(isIP(data));
  return type === own ? [{ type: own, name, ttl: TARGET_TTL_SECONDS, data }] : [];
}
