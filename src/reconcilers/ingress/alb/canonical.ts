// AWS fills in defaults and reorders lists. Rules that mean the same have equal canonical forms.
import type { Action, Condition, MutualAuth, Rule, Transform } from './model.ts';

export function canonicalActions(actions: readonly Action[]): Action[] {
  return actions.toSorted((a, b) => (a.Order ?? 0) - (b.Order ?? 0)).map(canonicalAction);
}

function canonicalAction({ Order: _, TargetGroupArn, ...action }: Action): Action {
  const { Type, ForwardConfig, RedirectConfig, FixedResponseConfig: response } = action;
  if (Type === 'forward') {
    const groups = ForwardConfig?.TargetGroups?.length ? ForwardConfig.TargetGroups : [{ TargetGroupArn }];
    const stickiness = ForwardConfig?.TargetGroupStickinessConfig;
    const TargetGroups = groups
      .map(({ TargetGroupArn, Weight = 1 }) => ({ TargetGroupArn, Weight: groups.length > 1 ? Weight : 1 }))
      .sort(byJson);
    const TargetGroupStickinessConfig = stickiness?.Enabled ? stickiness : undefined;
    return { Type, ForwardConfig: { TargetGroups, TargetGroupStickinessConfig } };
  }
  if (Type === 'redirect' && RedirectConfig) {
    const { Protocol, Host, Port, Path, Query = '#{query}', StatusCode } = RedirectConfig;
    const where = { Protocol: Protocol || '#{protocol}', Host: Host || '#{host}', Port: Port || '#{port}' };
    return { Type, RedirectConfig: { ...where, Path: Path || '/#{path}', Query, StatusCode } };
  }
  if (Type === 'fixed-response' && response) {
    const { StatusCode, ContentType = 'text/plain', MessageBody } = response;
    return { Type, FixedResponseConfig: { StatusCode, ContentType, MessageBody: MessageBody || undefined } };
  }
  if (Type === 'authenticate-oidc' && action.AuthenticateOidcConfig) {
    const {
      ClientSecret: _secret,
      UseExistingClientSecret: _flag,
      ...config
    } = action.AuthenticateOidcConfig;
    return { Type, AuthenticateOidcConfig: withoutEmptyParams(config) };
  }
  if (Type === 'authenticate-cognito' && action.AuthenticateCognitoConfig)
    return { Type, AuthenticateCognitoConfig: withoutEmptyParams(action.AuthenticateCognitoConfig) };
  if (Type === 'jwt-validation' && action.JwtValidationConfig) {
    const { AdditionalClaims: claims, ...config } = action.JwtValidationConfig;
    const sorted = claims
      ?.map(({ Name, Format, Values }) => ({ Name, Format, Values: Values?.toSorted() }))
      .sort(byJson);
    return {
      Type,
      JwtValidationConfig: { ...config, AdditionalClaims: sorted?.length ? sorted : undefined },
    };
  }
  return action;
}

function withoutEmptyParams<T extends { AuthenticationRequestExtraParams?: object }>(config: T): T {
  const isEmpty = Object.keys(config.AuthenticationRequestExtraParams ?? {}).length === 0;
  return isEmpty ? { ...config, AuthenticationRequestExtraParams: undefined } : config;
}

export function canonicalConditions(conditions: readonly Condition[]): Condition[] {
  return conditions.map(canonicalCondition).sort(byJson);
}

function canonicalCondition(condition: Condition): Condition {
  const { Field, HttpHeaderConfig, QueryStringConfig } = condition;
  switch (Field) {
    case 'host-header':
      return { Field, HostHeaderConfig: patterns(condition.HostHeaderConfig ?? condition) };
    case 'path-pattern':
      return { Field, PathPatternConfig: patterns(condition.PathPatternConfig ?? condition) };
    case 'http-header':
      return {
        Field,
        HttpHeaderConfig: { HttpHeaderName: HttpHeaderConfig?.HttpHeaderName, ...patterns(HttpHeaderConfig) },
      };
    case 'http-request-method':
      return { Field, HttpRequestMethodConfig: patterns(condition.HttpRequestMethodConfig) };
    case 'source-ip':
      return { Field, SourceIpConfig: patterns(condition.SourceIpConfig) };
    case 'query-string': {
      const pairs = QueryStringConfig?.Values?.map(({ Key, Value }) => ({ Key: Key || undefined, Value }));
      return { Field, QueryStringConfig: { Values: pairs?.sort(byJson) } };
    }
    default:
      return condition;
  }
}

export function canonicalTransforms(transforms: readonly Transform[] = []): Transform[] | undefined {
  const rewritesIn = (config: Transform['UrlRewriteConfig']): Transform['UrlRewriteConfig'] =>
    config && { Rewrites: config.Rewrites?.map(({ Regex, Replace }) => ({ Regex, Replace })) };
  const all = transforms.map(({ Type, HostHeaderRewriteConfig, UrlRewriteConfig }) => ({
    Type,
    HostHeaderRewriteConfig: rewritesIn(HostHeaderRewriteConfig),
    UrlRewriteConfig: rewritesIn(UrlRewriteConfig),
  }));
  return all.length > 0 ? all.sort(byJson) : undefined;
}

/** Undefined if it is off. */
export function canonicalMutualAuth({ Mode = 'off', ...given }: MutualAuth = {}): MutualAuth | undefined {
  if (Mode !== 'verify') return Mode === 'off' ? undefined : { Mode };
  const { TrustStoreArn, IgnoreClientCertificateExpiry = false, AdvertiseTrustStoreCaNames = 'off' } = given;
  return { Mode, TrustStoreArn, IgnoreClientCertificateExpiry, AdvertiseTrustStoreCaNames };
}

export interface Patterns {
  Values?: string[];
  RegexValues?: string[];
}

function patterns({ Values, RegexValues }: Patterns = {}): Patterns {
  return RegexValues?.length
    ? { RegexValues: [...new Set(RegexValues)].sort() }
    : { Values: [...new Set(Values)].sort() };
}

/** Equal for rules that match the same requests. The conditions must be canonical. */
export function matchKey({ conditions, transforms }: Pick<Rule, 'conditions' | 'transforms'>): string {
  return JSON.stringify([conditions, transforms]);
}

export function hostsOf({ conditions }: Pick<Rule, 'conditions'>): Patterns | undefined {
  return conditions.find(({ HostHeaderConfig }) => HostHeaderConfig)?.HostHeaderConfig;
}

export function pathPatternsOf({ conditions }: Pick<Rule, 'conditions'>): Patterns | undefined {
  return conditions.find(({ PathPatternConfig }) => PathPatternConfig)?.PathPatternConfig;
}

function byJson(a: unknown, b: unknown): number {
  return JSON.stringify(a) < JSON.stringify(b) ? -1 : 1;
}
