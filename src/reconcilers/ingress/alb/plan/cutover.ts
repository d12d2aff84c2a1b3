// Keeps traffic on its old target groups until the new ones are ready.
import { sameData } from '../../../../streams/index.ts';
import { isNoLessProtected } from '../../groups/index.ts';
import { matchKey } from '../canonical.ts';
import { ownerOf } from '../manifests/routes.ts';
import { includes } from '../matching.ts';
import { routeOf, type Action, type Handler, type Listener, type Rule } from '../model.ts';
import { TAG } from '../names.ts';

const MAX_GROUPS_IN_A_FORWARD = 5;

/** Traffic that is to go `to` some target groups, and comes `from` others. */
export interface Cutover {
  readonly from: readonly string[];
  readonly to: readonly string[];
  /** Whether AWS can check the health of `to` meanwhile, which it does only once a rule names them. */
  readonly canCheckHealth: boolean;
}

export interface RouteCutover extends Cutover {
  readonly wanted: Handler;
  /** The forward that takes its requests now. */
  readonly present: NonNullable<Action['ForwardConfig']>;
}

export interface CutoverInputs {
  /** The ids of the Ingresses whose backends may go on serving. */
  readonly owners: ReadonlySet<string>;
  readonly withoutWeightZero: ReadonlySet<string>;
}

/** The wanted rules and defaults that would send requests which are served now to another target group. */
export function cutoversIn(
  wanted: readonly Listener[],
  found: readonly Listener[],
  inputs: CutoverInputs,
): RouteCutover[] {
  return wanted.flatMap((listener) => {
    const old = found.find(({ port, protocol }) => port === listener.port && protocol === listener.protocol);
    if (!old) return [];
    const byKey = Map.groupBy(old.rules, matchKey);
    const predecessorOf = (rule: Rule): Handler | undefined => {
      const same = byKey.get(matchKey(rule))?.[0];
      if (same) return same;
      // A new path takes its requests from a wider one.
      const wider = old.rules.find((each) => includes(each, rule)) ?? old;
      const isAlike =
        ownerIn(wider) === ownerIn(rule) && sameData((wider as Partial<Rule>).transforms, rule.transforms);
      return isAlike ? wider : undefined;
    };
    return [
      ...cutoverOf(listener, old, inputs),
      ...listener.rules.flatMap((rule) => cutoverOf(rule, predecessorOf(rule), inputs)),
    ];
  });
}

function cutoverOf(wanted: Handler, old: Handler | undefined, inputs: CutoverInputs): RouteCutover[] {
  const present = old?.actions.at(-1)?.ForwardConfig;
  if (!present) return [];
  const from = takingTraffic(present);
  const to = takingTraffic(wanted.actions.at(-1)?.ForwardConfig).filter((arn) => !from.includes(arn));
  if (from.length === 0 || to.length === 0) return [];
  // The old backend must not be served with less protection than it has, or for an Ingress that has left.
  const guardsIn = ({ tags }: Handler): string[] => tags[TAG.guards]?.split(' ') ?? [];
  const keepsProtection =
    isNoLessProtected(guardsIn(wanted), guardsIn(old)) &&
    old.actions.slice(0, -1).every((action) => wanted.actions.some((each) => sameData(each, action)));
  if (!keepsProtection || (ownerIn(old) && !inputs.owners.has(ownerIn(old)))) return [];
  const canCheckHealth =
    from.length + to.length <= MAX_GROUPS_IN_A_FORWARD &&
    !routeOf(wanted).some((id) => inputs.withoutWeightZero.has(id));
  return [{ wanted, present, from, to, canCheckHealth }];
}

/** The listeners, with these routes still forwarding as they do now, and naming their new groups with weight 0. */
export function withHeldRoutes(listeners: readonly Listener[], held: readonly RouteCutover[]): Listener[] {
  const byHandler = new Map(held.map((each) => [each.wanted, each]));
  const staged = <T extends Handler>(handler: T): T => {
    const cutover = byHandler.get(handler);
    if (!cutover) return handler;
    const { present, to, canCheckHealth } = cutover;
    const TargetGroups = [
      ...(present.TargetGroups ?? []).filter(({ Weight }) => Weight !== 0),
      ...(canCheckHealth ? to.map((TargetGroupArn) => ({ TargetGroupArn, Weight: 0 })) : []),
    ];
    const forward: Action = { Type: 'forward', ForwardConfig: { ...present, TargetGroups } };
    return { ...handler, actions: handler.actions.with(-1, forward) };
  };
  return listeners.map((listener) => ({ ...staged(listener), rules: listener.rules.map(staged) }));
}

function takingTraffic(forward: Action['ForwardConfig']): string[] {
  return (forward?.TargetGroups ?? []).flatMap(({ TargetGroupArn = '', Weight }) =>
    Weight === 0 ? [] : TargetGroupArn,
  );
}

function ownerIn({ tags }: Handler): string {
  return ownerOf(tags[TAG.route]);
}
