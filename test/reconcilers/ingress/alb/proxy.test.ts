import dns from 'node:dns';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { COMMANDS } from '../../../../src/reconcilers/ingress/alb/aws/commands.ts';
import { connect } from '../../../../src/reconcilers/ingress/alb/aws/sdk.ts';
import { authority, certificate } from '../../../support/certificates.ts';

const KEYS = { AWS_ACCESS_KEY_ID: 'STATIC', AWS_SECRET_ACCESS_KEY: 'secret' };
const Expiration = new Date(Date.now() + 3_600_000).toISOString();
let cleanUp, folder, ports, tunnels, signers;

/** Plays ACM, STS, instance metadata and container credentials, by the name that it is called under. */
async function answer(request, response) {
  await text(request);
  const [service] = request.headers.host.split('.');
  if (service === 'acm') {
    signers.push(/Credential=(\w+)/.exec(request.headers.authorization)[1]);
    response.end('{}');
  } else if (service === 'sts') {
    response.end(`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
      <AccessKeyId>sts</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>token</SessionToken>
      <Expiration>${Expiration}</Expiration>
      </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`);
  } else if (/\/(token|security-credentials\/)$/.test(request.url)) response.end('role');
  else
    response.end(
      JSON.stringify({ AccessKeyId: service, SecretAccessKey: 'secret', Token: 'token', Expiration }),
    );
}

async function listen(server) {
  server.on('connection', (socket) => cleanUp.push(() => socket.destroy()));
  cleanUp.push(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

beforeEach(async () => {
  [cleanUp, tunnels, signers] = [[], [], []];
  folder = mkdtempSync(join(tmpdir(), 'weir-aws-proxy-'));
  const [issuer, trusted] = [authority('test'), tls.getCACertificates()];
  tls.setDefaultCACertificates([issuer.cert]);
  cleanUp.push(() => tls.setDefaultCACertificates(trusted));
  const { cert, key } = certificate('aws', { issuer, hosts: ['acm.test', 'sts.test', 'container.test'] });

  const proxy = http.createServer((request, response) => {
    tunnels.push(request.url);
    response.writeHead(403).end();
  });
  proxy.on('connect', (request, client) => {
    tunnels.push(request.url.split(':')[0]);
    const server = net.connect(ports.https, '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => socket.destroy());
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(server).pipe(client);
  });
  ports = {
    proxy: await listen(proxy),
    http: await listen(http.createServer(answer)),
    https: await listen(https.createServer({ cert, key }, answer)),
  };

  // Nothing may leave the machine: names resolve to loopback, and any other address is refused.
  jest
    .spyOn(dns, 'lookup')
    .mockImplementation((_, { all }, done) =>
      setImmediate(done, null, all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4),
    );
  const open = net.Socket.prototype.connect;
  jest.spyOn(net.Socket.prototype, 'connect').mockImplementation(function (...args) {
    const [{ host }] = args.flat();
    if (!/^127\.0\.0\.1$|\.test$/.test(host)) throw new Error(`the test may not connect to ${host}`);
    return open.apply(this, args);
  });
});

afterEach(() => {
  jest.restoreAllMocks();
  for (const step of cleanUp) step();
  rmSync(folder, { recursive: true });
});

async function callAws(env) {
  const proxy = `http://127.0.0.1:${ports.proxy}`;
  jest.replaceProperty(process, 'env', {
    HTTPS_PROXY: proxy,
    HTTP_PROXY: proxy,
    AWS_REGION: 'eu-west-1',
    AWS_CONFIG_FILE: join(folder, 'absent'),
    AWS_SHARED_CREDENTIALS_FILE: join(folder, 'absent'),
    AWS_ENDPOINT_URL: `https://acm.test:${ports.https}`,
    AWS_ENDPOINT_URL_STS: `https://sts.test:${ports.https}`,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://metadata.test:${ports.http}`,
    AWS_EC2_METADATA_DISABLED: 'true',
    ...env,
  });
  const { aws, close } = connect();
  await aws('ListCertificates', {}, new AbortController().signal).finally(close);
  return { tunnels, signers };
}

test('calls to AWS go through HTTPS_PROXY', async () => {
  expect(await callAws(KEYS)).toEqual({ tunnels: ['acm.test'], signers: ['STATIC'] });
});

test('an endpoint in NO_PROXY is called directly', async () => {
  expect(await callAws({ ...KEYS, NO_PROXY: 'acm.test' })).toEqual({ tunnels: [], signers: ['STATIC'] });
});

test('a web identity is exchanged at STS through the proxy', async () => {
  const env = {
    AWS_WEB_IDENTITY_TOKEN_FILE: join(folder, 'token'),
    AWS_ROLE_ARN: 'arn:aws:iam::1:role/weir',
  };
  writeFileSync(env.AWS_WEB_IDENTITY_TOKEN_FILE, 'token');
  expect(await callAws(env)).toEqual({ tunnels: ['sts.test', 'acm.test'], signers: ['sts'] });
});

test('container credentials are fetched directly', async () => {
  const env = { AWS_CONTAINER_CREDENTIALS_FULL_URI: `https://container.test:${ports.https}/` };
  expect(await callAws(env)).toEqual({ tunnels: ['acm.test'], signers: ['container'] });
});

test('instance metadata is fetched directly', async () => {
  const env = { AWS_EC2_METADATA_DISABLED: 'false' };
  expect(await callAws(env)).toEqual({ tunnels: ['acm.test'], signers: ['metadata'] });
});

test('the IAM policy allows every call, and what AWS checks on their behalf', () => {
  const { Statement } = JSON.parse(
    readFileSync(new URL('../../../../deploy/aws-iam-policy.json', import.meta.url), 'utf8'),
  );
  const allowed = new Set(Statement.flatMap(({ Action }) => Action));
  const prefixes = { elb: 'elasticloadbalancing', waf: 'wafv2' };
  const needed = new Set([
    ...Object.entries(COMMANDS).map(([call, [service]]) => `${prefixes[service] ?? service}:${call}`),
    ...['ec2:GetSecurityGroupsForVpc', 'wafv2:GetWebACL', 'cognito-idp:DescribeUserPoolClient'],
  ]);
  expect([...needed.difference(allowed)]).toEqual([]);
});
