import * as z from 'zod';
import { InputError, nameFromKey, parse, textValue } from '../../../../streams/index.ts';
import { literal } from '../model/variables.ts';
import { readAuthSnippet } from './snippet.ts';
import { reference, type Patch, type Source } from './table.ts';
import * as value from './values.ts';

/** The specs of the Policies that exist, by `namespace/name`. */
export type Policies = ReadonlyMap<string, unknown>;

const joined = <T>(schema: value.Value<T>): z.ZodType<T, string[]> =>
  z
    .array(z.string())
    .transform((items) => items.join())
    .pipe(schema);
const depth = z.int().min(0).max(100).optional();
const text = z.string().optional();
const flag = z.boolean().optional();

const kind =
  <Shape extends z.ZodRawShape>(
    shape: Shape,
    read: (spec: z.output<z.ZodObject<Shape>>, source: Source) => Patch,
  ) =>
  (spec: unknown, source: Source): Patch =>
    // A field that is not known here may be a guard.
    read(parse(z.strictObject(shape), spec), source);

const optionalReference = (name: string | undefined, source: Source): string | undefined =>
  name ? reference(name, source) : undefined;

/** The kinds of Policy that the NGINX Ingress Controller takes on an Ingress with open-source NGINX. */
export const POLICY_KINDS: Readonly<Record<string, (spec: unknown, source: Source) => Patch>> = {
  accessControl: kind(
    { allow: joined(value.ranges).optional(), deny: joined(value.ranges).optional() },
    ({ allow, deny }) => {
      if (!allow && !deny) throw new InputError('needs allow or deny');
      return { allow, deny };
    },
  ),

  ingressMTLS: kind(
    {
      clientCertSecret: z.string(),
      verifyClient: textValue.choice(['on', 'off', 'optional', 'optional_no_ca']).optional(),
      verifyDepth: depth,
    },
    (spec, source) => ({
      clientCertificate: {
        secret: reference(spec.clientCertSecret, source),
        mode: spec.verifyClient,
        depth: spec.verifyDepth,
      },
    }),
  ),

  egressMTLS: kind(
    {
      tlsSecret: text,
      trustedCertSecret: text,
      verifyServer: flag,
      verifyDepth: depth,
      serverName: flag,
      sessionReuse: flag,
      sslName: value.name.optional(),
      ciphers: value.ciphers.optional(),
      protocols: value.tlsProtocols.optional(),
    },
    (spec, source) => ({
      backendTls: {
        secret: optionalReference(spec.tlsSecret, source),
        caSecret: optionalReference(spec.trustedCertSecret, source),
        verifies: spec.verifyServer,
        depth: spec.verifyDepth,
        name: spec.sslName,
        sendsName: spec.serverName,
        ciphers: spec.ciphers,
        protocols: spec.protocols,
        reusesSessions: spec.sessionReuse,
      },
    }),
  ),

  cors: kind(
    {
      allowOrigin: joined(value.origins),
      allowMethods: joined(value.corsWords).default([]),
      allowHeaders: joined(value.corsWords).default([]),
      exposeHeaders: joined(value.corsWords).default([]),
      allowCredentials: z.boolean().default(false),
      maxAge: z.int().min(0).default(86_400),
    },
    (spec) => ({
      cors: {
        isOn: true,
        origins: spec.allowOrigin,
        methods: spec.allowMethods,
        headers: spec.allowHeaders,
        exposedHeaders: spec.exposeHeaders,
        allowsCredentials: spec.allowCredentials,
        maxAgeSeconds: spec.maxAge,
      },
    }),
  ),

  externalAuth: kind(
    {
      authURI: value.plainPath,
      authServiceName: z.string(),
      authServicePorts: z.array(z.int().min(1).max(65_535)).optional(),
      authSigninURI: value.plainPath.optional(),
      authSigninRedirectBasePath: value.plainPath.default('/oauth2'),
      authSnippets: z.string().default(''),
      sslEnabled: z.boolean().default(false),
      sslVerify: flag,
      sslVerifyDepth: depth,
      trustedCertSecret: text,
      sniName: value.name.optional(),
    },
    (spec, source) => {
      const { namespace } = source;
      // A Service of another namespace is a target like any other, and needs its grant.
      const [service, owner = namespace] = spec.authServiceName.split('/').reverse();
      const address = parse(
        value.url,
        `http${spec.sslEnabled ? 's' : ''}://${service}.${owner}.svc${spec.authURI}`,
      );
      if (spec.sslVerify && !spec.sslEnabled) throw new InputError('sslVerify needs sslEnabled');
      return {
        signInPath: spec.authSigninURI && spec.authSigninRedirectBasePath,
        auth: {
          ...readAuthSnippet(spec.authSnippets, source).auth,
          url: { ...address, namespace, port: spec.authServicePorts?.[0] ?? 'first' },
          signIn: spec.authSigninURI && literal(spec.authSigninURI),
          tls: {
            verifies: spec.sslVerify,
            depth: spec.sslVerifyDepth,
            caSecret: optionalReference(spec.trustedCertSecret, source),
            name: spec.sniName,
            sendsName: true,
          },
        },
      };
    },
  ),
};

export function readPolicy(key: string, policies: Policies | undefined): Patch {
  if (!policies?.has(key)) throw new InputError(`Policy ${key} does not exist`);
  const { ingressClassName: _, ...spec } = z.looseObject({}).catch({}).parse(policies.get(key));
  const [name = '', ...others] = Object.keys(spec);
  const read = Object.hasOwn(POLICY_KINDS, name) && others.length === 0 && POLICY_KINDS[name];
  if (!read)
    throw new InputError(`Policy ${key} must have exactly one of ${Object.keys(POLICY_KINDS).join(', ')}`);
  try {
    return read(spec[name], { namespace: nameFromKey(key).namespace, note: () => undefined });
  } catch (error) {
    throw error instanceof InputError ? new InputError(`Policy ${key}: ${name}: ${error.message}`) : error;
  }
}
