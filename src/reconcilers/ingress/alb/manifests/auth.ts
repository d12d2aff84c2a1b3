import { createHmac } from 'node:crypto';
import * as z from 'zod';
import { InputError, textValue } from '../../../../streams/index.ts';
import type { Handler } from '../model.ts';
import { TAG } from '../names.ts';
import { json, type AlbAnnotations } from './annotations.ts';
import type { KubeLookups } from './lookups.ts';

const required = z.string().trim().min(1);
const url = required.startsWith('https://');
const extraParams = { authenticationrequestextraparams: z.record(z.string(), z.string()).optional() };
// One level only: the names of the extra parameters are the identity provider's, and keep their case.
const oidcSchema = json(
  z.object({
    issuer: url,
    authorizationendpoint: url,
    tokenendpoint: url,
    userinfoendpoint: url,
    secretname: required,
    ...extraParams,
  }),
  1,
);
const cognitoSchema = json(
  z.object({ userpoolarn: required, userpoolclientid: required, userpooldomain: required, ...extraParams }),
  1,
);
const claimSchema = z
  .strictObject({
    name: required,
    format: textValue.choice(['single-string', 'string-array', 'space-separated-values']),
    values: z.array(z.string()).min(1).max(10),
  })
  .transform(({ name: Name, format: Format, values: Values }) => ({ Name, Format, Values }));
// Strict, because a misspelt key would drop the claims that a token must have.
const jwtSchema = json(
  z.strictObject({
    jwksendpoint: url,
    issuer: required,
    additionalclaims: z.array(claimSchema).max(10).optional(),
  }),
);
const authType = textValue.choice(['none', 'oidc', 'cognito']);
const onUnauthenticated = textValue.choice(['authenticate', 'allow', 'deny']);
const sessionSeconds = textValue.integer(1, 604_800);

/** The action that goes before a path's own, if it asks for authentication. */
export async function authOf(
  annotations: AlbAnnotations,
  namespace: string,
  kube: KubeLookups,
): Promise<Handler | undefined> {
  const type = annotations.get('auth-type', authType) ?? 'none';
  const jwt = annotations.get('jwt-validation', jwtSchema);
  if (jwt && type !== 'none')
    throw annotations.invalid('jwt-validation', `cannot be combined with auth-type ${type}`);
  if (jwt) {
    const { jwksendpoint: JwksEndpoint, issuer: Issuer, additionalclaims: AdditionalClaims } = jwt;
    return {
      actions: [{ Type: 'jwt-validation', JwtValidationConfig: { JwksEndpoint, Issuer, AdditionalClaims } }],
      tags: {},
    };
  }
  if (type === 'none') return undefined;
  const session = {
    Scope: annotations.values.get('auth-scope') ?? 'openid',
    SessionCookieName: annotations.values.get('auth-session-cookie') ?? 'AWSELBAuthSessionCookie',
    SessionTimeout: annotations.get('auth-session-timeout', sessionSeconds) ?? 604_800,
    OnUnauthenticatedRequest:
      annotations.get('auth-on-unauthenticated-request', onUnauthenticated) ?? 'authenticate',
  };
  const provider = <T>(schema: z.ZodType<T, string>): T => {
    const value = annotations.get(`auth-idp-${type}`, schema);
    if (!value) throw annotations.invalid(`auth-idp-${type}`, `is needed when auth-type is ${type}`);
    return value;
  };

  if (type === 'cognito') {
    const pool = provider(cognitoSchema);
    const AuthenticateCognitoConfig = {
      ...session,
      UserPoolArn: pool.userpoolarn,
      UserPoolClientId: pool.userpoolclientid,
      UserPoolDomain: pool.userpooldomain,
      AuthenticationRequestExtraParams: pool.authenticationrequestextraparams,
    };
    return { actions: [{ Type: 'authenticate-cognito', AuthenticateCognitoConfig }], tags: {} };
  }

  const idp = provider(oidcSchema);
  const key = `${namespace}/${idp.secretname}`;
  const secret = await kube.secret(key);
  if (!secret) throw new InputError(`Secret ${key} does not exist`);
  const { uid, clientId, clientSecret } = secret;
  if (!clientId || !clientSecret)
    throw new InputError(`Secret ${key} has no ${clientId ? 'clientSecret' : 'clientID'}`);
  const AuthenticateOidcConfig = {
    ...session,
    Issuer: idp.issuer,
    AuthorizationEndpoint: idp.authorizationendpoint,
    TokenEndpoint: idp.tokenendpoint,
    UserInfoEndpoint: idp.userinfoendpoint,
    ClientId: clientId,
    AuthenticationRequestExtraParams: idp.authenticationrequestextraparams,
  };
  // Keyed by the Secret's uid, so that someone who can read tags cannot test guesses against it.
  const fingerprint = createHmac('sha256', uid).update(clientSecret).digest('base64url').slice(0, 22);
  return {
    actions: [{ Type: 'authenticate-oidc', AuthenticateOidcConfig }],
    tags: { [TAG.secret]: fingerprint },
    clientSecret,
  };
}

export function hasIdentityProvider(annotations: AlbAnnotations): boolean {
  return annotations.values.has('auth-idp-oidc') || annotations.values.has('auth-idp-cognito');
}
