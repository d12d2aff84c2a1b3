import { asError, isJsonObject, type Writer } from '../../../../streams/index.ts';
import { AwsInputError } from '../aws-input-error.ts';
import type { Aws, Call, Input, Output, Query } from './api.ts';

/** One write to AWS, as plain data. An id in `input` may be a `refTo` what an earlier step `creates`. */
export interface Step {
  readonly call: Call;
  readonly input: object;
  /** For logs, so never a secret. */
  readonly what: string;
  readonly creates?: string;
  /** The options, routes, certificates and target groups that need it, to find the Ingress at fault if it fails. */
  readonly subjects?: readonly string[];
}

/** AWS, as one run may use it. */
export interface AwsAccess {
  readonly query: Query;
  readonly run: (steps: readonly Step[], createdIds?: Map<string, string>) => Promise<Map<string, string>>;
  readonly isDryRun: boolean;
}

export function step<C extends Call>(
  call: C,
  what: string,
  input: Input<C>,
  more?: Pick<Step, 'creates' | 'subjects'>,
): Step {
  return { call, what, input, ...more };
}

/** These say that the request is at fault, so the same one would fail again. */
const REJECTION =
  /^(Validation|Invalid(Configuration|LoadBalancerAction|Subnet|Scheme|ParameterValue|PrefixList)|TooMany(?!Requests)|Incompatible|UnsupportedProtocol|RulesPerSecurityGroup|DuplicateTagKeys|WAF(Nonexistent|InvalidParameter)|(Certificate|SSLPolicy|ALPNPolicy|AllocationId|Subnet|TrustStore|Resource)NotFound|LimitsExceeded|AvailabilityZoneNotSupported|TrustStoreNotReady|TargetGroupAssociationLimit)/;

function failureOf({ call, what, subjects, input }: Step, cause: Error): Error {
  let message = `AWS did not ${call} ${what}: ${cause.name}: ${cause.message}`;
  // AWS may quote what it was sent.
  mapStrings(input, (text, key) =>
    key === 'ClientSecret' ? (message = message.replaceAll(text, '[secret]')) : text,
  );
  if (subjects && REJECTION.test(cause.name)) return new AwsInputError(message, subjects);
  // Only the name is passed on, as the cause's own message may hold the secret.
  return new Error(message, { cause: { name: cause.name, message } });
}

/** The one place that writes to AWS. `createdIds` gains the ids of new resources; a dry run creates none. */
export async function runSteps(
  steps: readonly Step[],
  aws: Aws,
  write: Pick<Writer, 'effect'>,
  createdIds = new Map<string, string>(),
): Promise<Map<string, string>> {
  const resolved = (text: string, key: string): string =>
    (/(Arns?|GroupId|SecurityGroups)$/.test(key) && createdIds.get(text)) || text;
  for (const each of steps) {
    const output = await write.effect(`${each.call} ${each.what}`, (signal) =>
      aws(each.call, mapStrings(each.input, resolved) as never, signal).catch((error: unknown) => {
        throw signal.aborted ? error : failureOf(each, asError(error));
      }),
    );
    const id = output && each.creates && idIn(output);
    if (id) createdIds.set(each.creates, id);
  }
  return createdIds;
}

type CreateOutput = Output<'CreateLoadBalancer'> &
  Output<'CreateTargetGroup'> &
  Output<'CreateListener'> &
  Output<'CreateRule'> &
  Output<'CreateSecurityGroup'>;

function idIn({ LoadBalancers, TargetGroups, Listeners, Rules, GroupId }: CreateOutput): string | undefined {
  return (
    LoadBalancers?.[0]?.LoadBalancerArn ??
    TargetGroups?.[0]?.TargetGroupArn ??
    Listeners?.[0]?.ListenerArn ??
    Rules?.[0]?.RuleArn ??
    GroupId
  );
}

function mapStrings(value: unknown, change: (text: string, key: string) => string, key = ''): unknown {
  if (typeof value === 'string') return change(value, key);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, key));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, mapStrings(item, change, name)]),
  );
}
