import type { SecurityGroup } from '@aws-sdk/client-ec2';
import { empty } from 'ix/asynciterable/empty';
import { of } from 'ix/asynciterable/of';
import { expand } from 'ix/asynciterable/operators/expand';
import { toArray } from 'ix/asynciterable/toarray';
import type { Tags } from '../names.ts';
import type { Commands } from './commands.ts';

export type Call = keyof Commands;
export type Input<C extends Call> = InstanceType<Commands[C]>['input'];
export type Output<C extends Call> = Awaited<
  ReturnType<ReturnType<InstanceType<Commands[C]>['resolveMiddleware']>>
>['output'];

/** One call of AWS's API, by its name. */
export type Aws = <C extends Call>(call: C, input: Input<C>, signal: AbortSignal) => Promise<Output<C>>;

export interface Connection {
  readonly aws: Aws;
  readonly close: () => void;
}

type ReadCall = Extract<Call, `${'Describe' | 'List' | 'Get'}${string}`>;

/** Returns the items of all pages. It can only read: writes are steps. */
export type Query = <C extends ReadCall, T>(
  call: C,
  input: Input<C>,
  items: (page: Output<C>) => readonly T[] | undefined,
) => Promise<T[]>;

export function queryWith(aws: Aws, signal: AbortSignal): Query {
  return async (call, input, items) => {
    const pages = of(await aws(call, input, signal)).pipe(
      expand(async (page) => {
        const { NextMarker: Marker, NextToken } = page as { NextMarker?: string; NextToken?: string };
        const markerName = call === 'ListWebACLs' ? 'NextMarker' : 'Marker';
        const next = Marker ? { [markerName]: Marker } : NextToken && { NextToken };
        return next ? of(await aws(call, { ...input, ...next }, signal)) : empty();
      }),
    );
    return (await toArray(pages)).flatMap((page) => items(page) ?? []);
  };
}

export function securityGroups(
  query: Query,
  input: Input<'DescribeSecurityGroups'>,
): Promise<SecurityGroup[]> {
  return query('DescribeSecurityGroups', input, (page) => page.SecurityGroups);
}

export function filters(values: Record<string, string | readonly string[]>): {
  Filters: { Name: string; Values: string[] }[];
} {
  return { Filters: Object.entries(values).map(([Name, value]) => ({ Name, Values: [value].flat() })) };
}

export function fromPairs(pairs: readonly { Key?: string; Value?: string }[] = []): Tags {
  return Object.fromEntries(pairs.map(({ Key = '', Value = '' }) => [Key, Value]));
}

export function toPairs(map: Tags): { Key: string; Value: string }[] {
  return Object.entries(map).map(([Key, Value]) => ({ Key, Value }));
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) =>
    items.slice(at * size, (at + 1) * size),
  );
}
