import { BehaviorSubject } from 'rxjs';
import {
  defineIndex,
  localCollection,
  type BackgroundService,
  type Ingress,
  type LocalCollection,
  type Runtime,
  type View,
} from '../../../streams/index.ts';

/** One Ingress on one host that NGINX has loaded. */
export interface ServedIngress {
  readonly key: string;
  readonly uid: string;
  /** How many hosts the Ingress has in all. */
  readonly hosts: number;
  readonly isAccepted: boolean;
}

export interface ServedHost {
  readonly name: string;
  /** The namespace that it belongs to. */
  readonly owner?: string;
  readonly ingresses: readonly ServedIngress[];
}

/** What this replica's NGINX serves. The `nginx` section fills it in, and `ingressStatus` reads it. */
export interface Served extends BackgroundService {
  readonly hosts: LocalCollection<ServedHost>;
  /** Undefined until the section knows its classes. The empty name stands for no class. */
  readonly classes$: BehaviorSubject<readonly string[] | undefined>;
}

export function servedBy({ service }: Pick<Runtime<unknown>, 'service'>): Served {
  const create = (): Served => ({
    hosts: localCollection('NGINX host'),
    classes$: new BehaviorSubject<readonly string[] | undefined>(undefined),
    isReady: () => true,
    stop: () => Promise.resolve(),
  });
  return service(create, 'nginx/served');
}

const byUid = defineIndex<ServedHost>('uid', ({ ingresses }) => ingresses.map(({ uid }) => uid));
const byRefusal = defineIndex<ServedHost>('refusal', ({ ingresses }) =>
  ingresses.every(({ isAccepted }) => isAccepted) ? [] : [''],
);

/** Whether NGINX has loaded all the hosts of an Ingress, and accepts it on one of them. */
export function isServed(hosts: View<ServedHost>, { metadata: { uid = '' } }: Ingress): boolean {
  const entries = hosts
    .lookup(byUid, uid)
    .flatMap(({ ingresses }) => ingresses.filter((each) => each.uid === uid));
  return entries.some((each) => each.isAccepted && each.hosts <= entries.length);
}

/** The keys of the Ingresses that are refused on any host. */
export function refusedIn(hosts: View<ServedHost>): string[] {
  const entries = hosts.lookup(byRefusal, '').flatMap(({ ingresses }) => ingresses);
  return [...new Set(entries.filter(({ isAccepted }) => !isAccepted).map(({ key }) => key))].sort();
}
