import { sameData } from '../../../../streams/index.ts';
import type { Step } from '../aws/steps.ts';
import { routeOf, type Action, type Handler } from '../model.ts';
import { TAG, type Tags } from '../names.ts';
import { HANDLER_TAGS, tagSteps } from './tags.ts';

export function sameHandler(found: Handler, wanted: Handler): boolean {
  return sameData(found.actions, wanted.actions) && found.tags[TAG.secret] === wanted.tags[TAG.secret];
}

/** The actions as AWS takes them. */
export function actionsOf({ actions, clientSecret: ClientSecret }: Handler): Action[] {
  return actions.map(({ AuthenticateOidcConfig: oidc, ...action }, at) => ({
    ...action,
    Order: at + 1,
    AuthenticateOidcConfig: oidc && { ...oidc, ClientSecret },
  }));
}

export function handlerTags({ tags }: Pick<Handler, 'tags'>): Tags {
  return Object.fromEntries(Object.entries(tags).filter(([key]) => HANDLER_TAGS.includes(key)));
}

/**
 * Wraps `modify` in tag steps. Tags that record a secret or a guard are removed first and added last, so that
 * an interrupted run leaves no tag that claims a protection which the rule lacks.
 */
export function withTags(
  modify: Step | undefined,
  what: string,
  found: Handler & { arn: string },
  wanted: Handler,
): Step[] {
  const [before, after] = [handlerTags(found), handlerTags(wanted)];
  if (!modify) return tagSteps(found.arn, what, before, after, routeOf(wanted));
  const between = Object.fromEntries(
    Object.entries(before).filter(
      ([key, value]) => after[key] === value || (key === TAG.route && after[key]),
    ),
  );
  return [
    ...tagSteps(found.arn, what, before, between),
    modify,
    ...tagSteps(found.arn, what, between, after, routeOf(wanted)),
  ];
}
