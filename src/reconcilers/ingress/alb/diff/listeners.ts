import { toPairs, type Input } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import {
  countRules,
  forwardsOf,
  handlersOf,
  hasTls,
  isHttp,
  NOT_FOUND,
  refTo,
  routeOf,
  UNAVAILABLE,
  type Handler,
  type Limits,
  type Listener,
  type ActualListener,
} from '../model.ts';
import { stackTags, TAG, type Stack } from '../names.ts';
import { certificateSteps, peakOfCertificates } from './certificates.ts';
import { actionsOf, sameHandler, handlerTags, withTags } from './handler.ts';
import { settingSteps } from './listener-settings.ts';
import {
  upsertRules,
  deleteRules,
  editRule,
  evictRules,
  pairRules,
  recycleRules,
  unpaired,
} from './rules.ts';

export interface ListenerInputs {
  readonly stack: Stack;
  readonly balancerArn: string;
  readonly limits: Limits;
}

/** Creates before it deletes, except where a quota leaves no room for both. */
export function listenerSteps(
  wanted: readonly Listener[],
  present: readonly ActualListener[],
  inputs: ListenerInputs,
): Step[] {
  const { limits, stack } = inputs;
  const { steps: release, found } = makeRoomForTargetGroups(wanted, present, limits);
  // HTTPS first, because HTTP may be about to redirect to it.
  const changes = wanted
    .toSorted((a, b) => b.protocol.length - a.protocol.length)
    .map((listener) => {
      const match = found.find(({ port }) => port === listener.port);
      const { create, old } =
        match?.protocol === listener.protocol
          ? { create: [], old: match }
          : match && !isHttp(match.protocol)
            ? changeProtocol(match, listener)
            : newListener(listener, inputs);
      return {
        listener,
        create,
        old,
        settings: settingSteps(old, listener),
        pairing: pairRules(old, listener.rules),
      };
    });
  const obsolete = found.filter((listener) => !changes.some(({ old }) => old.arn === listener.arn));

  const excess = (): number =>
    countRules(wanted) + changes.flatMap(({ pairing }) => unpaired(pairing)).length - limits.rules;
  const lacksCertificates = peakOfCertificates(wanted, found) > limits.certificates;
  const isTight =
    lacksCertificates ||
    excess() + countRules(obsolete) > 0 ||
    wanted.length + obsolete.length > limits.listeners;
  const deleteFirst = obsolete.filter(({ port }) => isTight || wanted.some((each) => each.port === port));
  if (excess() > 0) for (const { pairing } of changes) recycleRules(pairing);
  const evictions = changes.flatMap(({ pairing }) => evictRules(pairing, excess()));
  const certificates = changes.map(({ listener, old }) => certificateSteps(listener, old));
  const removals = certificates.flatMap(({ remove }) => remove);

  return [
    ...release,
    ...deleteFirst.map(deleteListener),
    ...evictions,
    ...(lacksCertificates ? removals : []),
    ...certificates.flatMap(({ promote }) => promote),
    ...changes.flatMap(({ listener, create, old, settings, pairing }, at) => [
      ...create,
      ...(certificates[at]?.add ?? []),
      ...settings.before,
      ...upsertRules(pairing, stack),
      ...editDefault(old, listener),
      ...deleteRules(unpaired(pairing), listener.port),
      ...settings.after,
    ]),
    ...(lacksCertificates ? [] : removals),
    ...obsolete.filter((listener) => !deleteFirst.includes(listener)).map(deleteListener),
  ];
}

/** A new listener forwards nothing by default until its rules are there, as some of them may authenticate. */
function newListener(
  listener: Listener,
  { stack, balancerArn }: ListenerInputs,
): { create: Step[]; old: ActualListener } {
  const { port, certificates, rules } = listener;
  const arn = refTo(`listener ${port}`);
  const first: Handler = rules.length > 0 ? { actions: [NOT_FOUND], tags: {} } : listener;
  const input = {
    LoadBalancerArn: balancerArn,
    Port: port,
    ...protocolInput(listener),
    DefaultActions: actionsOf(first),
    Tags: toPairs({ ...stackTags(stack, String(port)), ...handlerTags(first) }),
  };
  const subjects = [
    `ssl-policy ${port}`,
    `mutual-authentication ${port}`,
    ...certificates.slice(0, 1),
    ...routeOf(first),
  ];
  return {
    create: [step('CreateListener', `on port ${port}`, input, { creates: arn, subjects })],
    old: { ...listener, ...first, arn, attributes: {}, rules: [], certificates: certificates.slice(0, 1) },
  };
}

/** A network listener has no rules, so one call changes it. If AWS rejects that, the old one goes on serving. */
function changeProtocol(found: ActualListener, listener: Listener): { create: Step[]; old: ActualListener } {
  const { port, protocol, certificates } = listener;
  const input = { ListenerArn: found.arn, ...protocolInput(listener), DefaultActions: actionsOf(listener) };
  return {
    create: [
      step('ModifyListener', `on port ${port} to ${protocol}`, input, { subjects: certificates.slice(0, 1) }),
    ],
    old: { ...listener, arn: found.arn, attributes: {}, rules: [], certificates: certificates.slice(0, 1) },
  };
}

function protocolInput({
  protocol,
  sslPolicy,
  alpnPolicy,
  mutualAuth,
  certificates,
}: Listener): Omit<Input<'ModifyListener'>, 'ListenerArn'> {
  return {
    Protocol: protocol,
    SslPolicy: sslPolicy,
    AlpnPolicy: alpnPolicy ? [alpnPolicy] : undefined,
    MutualAuthentication: mutualAuth,
    Certificates: hasTls(protocol) ? [{ CertificateArn: certificates[0] }] : undefined,
  };
}

function editDefault(old: ActualListener, wanted: Handler): Step[] {
  const what = `on port ${old.port}`;
  const input = { ListenerArn: old.arn, DefaultActions: actionsOf(wanted) };
  const modify = step('ModifyListener', what, input, { subjects: routeOf(wanted) });
  return withTags(sameHandler(old, wanted) ? undefined : modify, what, old, wanted);
}

export function deleteListener({ arn, port }: ActualListener): Step {
  return step('DeleteListener', `on port ${port}`, { ListenerArn: arn });
}

/** If the old and the new target groups do not fit together, the routes to the old ones answer 503 meanwhile. */
function makeRoomForTargetGroups(
  wanted: readonly Listener[],
  found: readonly ActualListener[],
  limits: Limits,
): { steps: Step[]; found: readonly ActualListener[] } {
  if (forwardsOf(handlersOf([...wanted, ...found])).size <= limits.targetGroups) return { steps: [], found };
  const staying = forwardsOf(handlersOf(wanted));
  return closeRoutes(found, (old) => [...forwardsOf([old])].some((arn) => !staying.has(arn)));
}

/** Makes some rules and defaults answer 503. `found` is the listeners as they are afterwards. */
export function closeRoutes(
  found: readonly ActualListener[],
  shouldClose: (handler: Handler) => boolean,
): { steps: Step[]; found: readonly ActualListener[] } {
  const steps: Step[] = [];
  const closed = <T extends Handler>(old: T, edit: (blank: T) => Step[]): T => {
    if (!shouldClose(old)) return old;
    const route = old.tags[TAG.route];
    const blank = { ...old, actions: [UNAVAILABLE], tags: route ? { [TAG.route]: route } : {} };
    steps.push(...edit(blank));
    return blank;
  };
  return {
    steps,
    found: found.map((listener) => ({
      ...closed(listener, (blank) => editDefault(listener, blank)),
      rules: listener.rules.map((rule) => closed(rule, (blank) => editRule(rule, blank, listener.port))),
    })),
  };
}
