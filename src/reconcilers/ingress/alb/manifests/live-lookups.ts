import {
  IngressClass,
  InputError,
  nameFromKey,
  Namespace,
  Secret,
  Service,
  TerminalError,
  type Kind,
  type KubeObject,
  type LiveReader,
} from '../../../../streams/index.ts';
import { byClassName } from './classes.ts';
import { secretView, serviceView, type KubeLookups } from './lookups.ts';
import { IngressClassParams } from './params.ts';

/** Lookups that ask the API server, once for each object. */
export function liveLookups(live: Pick<LiveReader, 'get' | 'list'>): KubeLookups {
  let classes: Promise<IngressClass[]> | undefined;
  const cache = new Map<string, Promise<unknown>>();
  const get = <T extends KubeObject, P>(
    kind: Kind<T>,
    key: string,
    project: (object: T) => P,
  ): Promise<P | undefined> => {
    const fetch = async (): Promise<P | undefined> => {
      const found = await live.get(kind, nameFromKey(key)).catch((error: unknown) => {
        // A name that the client cannot send is the fault of the Ingress that has it.
        throw error instanceof TerminalError ? new InputError(error.message) : error;
      });
      return found && project(found);
    };
    return cache.getOrInsertComputed(`${kind.kind} ${key}`, fetch) as Promise<P | undefined>;
  };
  return {
    classes: async (name) =>
      (await (classes ??= live.list(IngressClass))).filter((each) => byClassName(each).includes(name)),
    params: (name) => get(IngressClassParams, name, ({ spec }) => spec ?? {}),
    namespaceHas: async (name, matches) =>
      matches(await get(Namespace, name, ({ metadata }) => metadata.labels)),
    service: (key) => get(Service, key, serviceView),
    secret: (key) => get(Secret, key, secretView),
  };
}
