import type { IngressClass, Labels, Secret, Service } from '../../../../streams/index.ts';
import { annotationsOf } from './annotations.ts';
import type { Params } from './params.ts';

/** All that a run reads of a Service. Any other change to it wakes no group. */
export interface ServiceView {
  readonly uid: string;
  readonly annotations: readonly (readonly [string, string])[];
  readonly spec: Pick<NonNullable<Service['spec']>, 'type' | 'ports' | 'ipFamilies'>;
}

export function serviceView(service: Service): ServiceView {
  const { type, ports, ipFamilies } = service.spec ?? {};
  const annotations = [...annotationsOf(service)];
  return { uid: service.metadata.uid ?? '', annotations, spec: { type, ports, ipFamilies } };
}

export interface SecretView {
  readonly uid: string;
  readonly clientId?: string;
  readonly clientSecret?: string;
}

export function secretView({ metadata, data = {} }: Secret): SecretView {
  const decoded = (text?: string): string | undefined => text && Buffer.from(text, 'base64').toString();
  return {
    uid: metadata.uid ?? '',
    clientId: decoded(data.clientID ?? data.clientId)?.trimEnd(),
    clientSecret: decoded(data.clientSecret)?.replace(/(?<!\p{Cc})\p{Cc}+$/u, ''),
  };
}

/** The Kubernetes objects that an Ingress refers to. */
export interface KubeLookups {
  /** The class of this name. The empty name gives the default classes. */
  classes(name: string): Promise<Pick<IngressClass, 'spec'>[]>;
  params(name: string): Promise<Params | undefined>;
  namespaceHas(name: string, matches: (labels?: Labels) => boolean): Promise<boolean>;
  service(key: string): Promise<ServiceView | undefined>;
  secret(key: string): Promise<SecretView | undefined>;
}

/** Turns names in manifests into ids in AWS. A missing resource is an `AwsInputError`. */
export interface AwsLookups {
  subnets(names: readonly string[]): Promise<string[]>;
  taggedSubnets(tags: Readonly<Record<string, string[]>>): Promise<string[]>;
  securityGroups(names: readonly string[]): Promise<string[]>;
  certificates(hosts: readonly string[]): Promise<string[]>;
  trustStore(name: string): Promise<string>;
  webAcl(name: string): Promise<string>;
  /** By name or ARN. */
  targetGroup(name: string): Promise<string>;
}
