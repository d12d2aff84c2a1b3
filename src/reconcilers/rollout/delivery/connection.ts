import {
  InputError,
  keyFor,
  sameData,
  type Cluster,
  type Collection,
  type Context,
  type KubeConfig,
  type LiveReader,
  type OnDemand,
  type Secret,
  type ServedKind,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, type MemberCluster } from '../../kinds/member-cluster.ts';
import { kubeconfigIn, secretNameFrom } from './kubeconfig.ts';

export interface ConnectionSources {
  readonly members: Collection<MemberCluster>;
  readonly secrets: OnDemand<Secret>;
  readonly connect: (name: string, load: () => KubeConfig) => Cluster;
}

/** The client and the discovered kinds of one member cluster, which its bindings share. */
export class MemberConnection {
  readonly #member: string;
  readonly #sources: ConnectionSources;
  readonly #kinds = new Map<string, ServedKind>();
  #open: { readonly data: Secret['data']; readonly cluster: Cluster } | undefined;

  constructor(member: string, sources: ConnectionSources) {
    this.#member = member;
    this.#sources = sources;
  }

  /** The reads are tracked, so new credentials wake every binding. The first that runs reconnects. */
  async cluster({ read }: Context): Promise<Cluster> {
    const { members, secrets, connect } = this.#sources;
    const member = await read.get(members, this.#member, ({ metadata }) => ({
      annotation: metadata.annotations?.[KUBECONFIG_SECRET],
    }));
    if (!member) throw new InputError(`the MemberCluster ${this.#member} does not exist`);
    const key = keyFor(secretNameFrom(this.#member, member.annotation));
    const secret = await read.get(secrets, key);
    if (!secret) throw new InputError(`the Secret ${key}, which should hold the kubeconfig, does not exist`);

    if (!this.#open || !sameData(this.#open.data, secret.data)) {
      this.close();
      const config = kubeconfigIn(secret);
      this.#open = { data: secret.data, cluster: connect(this.#member, () => config) };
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

  /** Call after a failure, which may mean that the member no longer serves a kind. */
  forgetKinds(): void {
    this.#kinds.clear();
  }

  close(): void {
    this.#open?.cluster.api.close();
    this.#open = undefined;
    this.forgetKinds();
  }
}
