import {
  keyFor,
  sameData,
  InputError,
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

export interface Credentials {
  readonly members: Collection<MemberCluster>;
  readonly secrets: OnDemand<Secret>;
  readonly connect: (name: string, load: () => KubeConfig) => Cluster;
}

/** The way to one member, which its bindings share. */
export class Connection {
  readonly #member: string;
  readonly #credentials: Credentials;
  readonly #kinds = new Map<string, ServedKind>();
  #open: { readonly data: Secret['data']; readonly cluster: Cluster } | undefined;

  constructor(member: string, credentials: Credentials) {
    this.#member = member;
    this.#credentials = credentials;
  }

  /** Its reads are tracked, so new credentials wake every binding, and the first to come reconnects. */
  async cluster({ read }: Context): Promise<Cluster> {
    const { members, secrets, connect } = this.#credentials;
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

  /** Where the member serves a kind such as `Deployment.apps`. With no version, at the one that it prefers. */
  async kind(live: LiveReader, groupKind: string, version?: string): Promise<ServedKind | undefined> {
    const id = `${groupKind} ${version}`;
    const [kind = '', ...group] = groupKind.split('.');
    const query = { kind, group: group.join('.'), versions: version ? [version] : undefined };
    const served = this.#kinds.get(id) ?? (await live.kind(query));
    if (served) this.#kinds.set(id, served);
    return served;
  }

  /** After a failure, whose cause may be a kind that has gone. */
  forgetKinds(): void {
    this.#kinds.clear();
  }

  close(): void {
    this.#open?.cluster.api.close();
    this.#open = undefined;
    this.forgetKinds();
  }
}
