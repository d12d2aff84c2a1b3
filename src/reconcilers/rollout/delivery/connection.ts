import {
  InputError,
  keyFor,
  sameData,
  type Cluster,
  type Collection,
  type Context,
  type KubeConfig,
  type KubeObject,
  type LiveReader,
  type OnDemand,
  type Secret,
  type ServedKind,
  type UnknownObject,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';
import type { Binding } from '../model/kinds.ts';
import { isForMember } from '../model/members.ts';
import { availabilityOf, type Availability } from './availability.ts';
import { digestOf } from './differences.ts';
import { kubeconfigIn, secretNameFrom } from './kubeconfig.ts';

export interface ConnectionSources {
  readonly members: Collection<MemberCluster>;
  readonly secrets: OnDemand<Secret>;
  readonly connect: (name: string, load: () => KubeConfig) => Cluster;
}

/** What a watch on a member keeps of a delivered object. */
export interface DeliveredObject extends KubeObject {
  readonly digest?: string;
  readonly availability?: Availability;
}

type Address = Partial<Record<'uid' | 'createdAt' | 'annotation', string>>;

function addressOf({ metadata }: MemberCluster): Address {
  const { uid, creationTimestamp: createdAt, annotations } = metadata;
  return { uid, createdAt, annotation: annotations?.[KUBECONFIG_SECRET] };
}

/** The Secret with a member's kubeconfig. A binding gets none if it was made for an earlier member of that name. */
export async function readCredentials(
  { members, secrets }: ConnectionSources,
  name: string,
  read: Context['read'],
  binding?: Binding,
): Promise<{ member: Address; secret: Secret }> {
  const member = await read.get(members, name, addressOf);
  if (!member) throw new InputError(`the MemberCluster ${name} does not exist`);
  if (binding && !isForMember(binding, member))
    throw new InputError(`the binding is for an earlier MemberCluster called ${name}`);
  const key = keyFor(secretNameFrom(name, member.annotation));
  const secret = await read.get(secrets, key);
  if (!secret) throw new InputError(`the Secret ${key}, which should hold the kubeconfig, does not exist`);
  return { member, secret };
}

/** The client and the discovered kinds of one member cluster, which its bindings share. */
export class MemberConnection {
  /** By identity: the manifest and the state of each object that were last found to agree, which saves reading it. */
  readonly verified = new Map<string, string>();
  readonly #projections = new Map<string, (object: UnknownObject) => DeliveredObject>();
  readonly #member: string;
  readonly #sources: ConnectionSources;
  readonly #kinds = new Map<string, ServedKind>();
  #open: { readonly source: unknown; readonly cluster: Cluster } | undefined;

  constructor(member: string, sources: ConnectionSources) {
    this.#member = member;
    this.#sources = sources;
  }

  /** The reads are tracked, so new credentials wake every binding. The first that runs reconnects. */
  async cluster({ read, live }: Context, binding: Binding): Promise<Cluster> {
    const { member, secret } = await readCredentials(this.#sources, this.#member, read, binding);
    const source = { uid: member.uid, data: secret.data };
    if (this.#open && sameData(this.#open.source, source)) return this.#open.cluster;
    // The Secret of a new member may reach its cache before the member does.
    if ((await live.get(MemberCluster, { name: this.#member }))?.metadata.uid !== member.uid)
      throw new Error(`the MemberCluster ${this.#member} has just been deleted`);
    if (!this.#open || !sameData(this.#open.source, source)) {
      this.close();
      const config = kubeconfigIn(secret);
      this.#open = { source, cluster: this.#sources.connect(this.#member, () => config) };
    }
    return this.#open.cluster;
  }

  /** Discovers a kind such as `Deployment.apps` on the member. The default version is its preferred one. */
  async kind(live: LiveReader, groupKind: string, version?: string): Promise<ServedKind | undefined> {
    const id = `${groupKind} ${version}`;
    const [kind = '', ...group] = groupKind.split('.');
    const query = { kind, group: group.join('.'), versions: version ? [version] : undefined };
    const served = this.#kinds.get(id) ?? (await live.kind(query));
    if (served) this.#kinds.set(id, served);
    return served;
  }

  /** Watches are shared by the identity of their projection. */
  projectionFor(groupKind: string): (object: UnknownObject) => DeliveredObject {
    return this.#projections.getOrInsertComputed(groupKind, () => (object) => ({
      metadata: object.metadata,
      digest: digestOf(object),
      availability: availabilityOf(groupKind, object),
    }));
  }

  /** Call after a failure, which may mean that the member no longer serves a kind. */
  forgetKinds(): void {
    this.#kinds.clear();
  }

  close(): void {
    this.#open?.cluster.api.close();
    this.#open = undefined;
    this.verified.clear();
    this.forgetKinds();
  }
}
