// The only file that loads the SDK. Import it on demand, and elsewhere only its types.
import { setTimeout as sleep } from 'node:timers/promises';
import * as acm from '@aws-sdk/client-acm';
import * as ec2 from '@aws-sdk/client-ec2';
import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import * as waf from '@aws-sdk/client-wafv2';
import { proxyEnv } from '../../../../streams/index.ts';
import type { Aws, Connection } from './api.ts';
import { createPacer } from './pacing.ts';
import { withLagRetries } from './retry.ts';

/** Each needs its action in `deploy/aws-iam-policy.json`. */
export const COMMANDS = {
  DescribeCertificate: ['acm', acm.DescribeCertificateCommand],
  ListCertificates: ['acm', acm.ListCertificatesCommand],
  AuthorizeSecurityGroupIngress: ['ec2', ec2.AuthorizeSecurityGroupIngressCommand],
  CreateSecurityGroup: ['ec2', ec2.CreateSecurityGroupCommand],
  CreateTags: ['ec2', ec2.CreateTagsCommand],
  DeleteSecurityGroup: ['ec2', ec2.DeleteSecurityGroupCommand],
  DeleteTags: ['ec2', ec2.DeleteTagsCommand],
  DescribeNetworkInterfaces: ['ec2', ec2.DescribeNetworkInterfacesCommand],
  DescribeRouteTables: ['ec2', ec2.DescribeRouteTablesCommand],
  DescribeSecurityGroups: ['ec2', ec2.DescribeSecurityGroupsCommand],
  DescribeSubnets: ['ec2', ec2.DescribeSubnetsCommand],
  DescribeVpcs: ['ec2', ec2.DescribeVpcsCommand],
  RevokeSecurityGroupIngress: ['ec2', ec2.RevokeSecurityGroupIngressCommand],
  AddListenerCertificates: ['elb', elb.AddListenerCertificatesCommand],
  AddTags: ['elb', elb.AddTagsCommand],
  CreateListener: ['elb', elb.CreateListenerCommand],
  CreateLoadBalancer: ['elb', elb.CreateLoadBalancerCommand],
  CreateRule: ['elb', elb.CreateRuleCommand],
  CreateTargetGroup: ['elb', elb.CreateTargetGroupCommand],
  DeleteListener: ['elb', elb.DeleteListenerCommand],
  DeleteLoadBalancer: ['elb', elb.DeleteLoadBalancerCommand],
  DeleteRule: ['elb', elb.DeleteRuleCommand],
  DeleteTargetGroup: ['elb', elb.DeleteTargetGroupCommand],
  DeregisterTargets: ['elb', elb.DeregisterTargetsCommand],
  DescribeListenerCertificates: ['elb', elb.DescribeListenerCertificatesCommand],
  DescribeListenerAttributes: ['elb', elb.DescribeListenerAttributesCommand],
  DescribeListeners: ['elb', elb.DescribeListenersCommand],
  DescribeLoadBalancerAttributes: ['elb', elb.DescribeLoadBalancerAttributesCommand],
  DescribeLoadBalancers: ['elb', elb.DescribeLoadBalancersCommand],
  DescribeRules: ['elb', elb.DescribeRulesCommand],
  DescribeTags: ['elb', elb.DescribeTagsCommand],
  DescribeTargetGroupAttributes: ['elb', elb.DescribeTargetGroupAttributesCommand],
  DescribeTargetGroups: ['elb', elb.DescribeTargetGroupsCommand],
  DescribeTargetHealth: ['elb', elb.DescribeTargetHealthCommand],
  DescribeTrustStores: ['elb', elb.DescribeTrustStoresCommand],
  ModifyListener: ['elb', elb.ModifyListenerCommand],
  ModifyListenerAttributes: ['elb', elb.ModifyListenerAttributesCommand],
  ModifyLoadBalancerAttributes: ['elb', elb.ModifyLoadBalancerAttributesCommand],
  ModifyRule: ['elb', elb.ModifyRuleCommand],
  ModifyTargetGroup: ['elb', elb.ModifyTargetGroupCommand],
  ModifyTargetGroupAttributes: ['elb', elb.ModifyTargetGroupAttributesCommand],
  RegisterTargets: ['elb', elb.RegisterTargetsCommand],
  RemoveListenerCertificates: ['elb', elb.RemoveListenerCertificatesCommand],
  RemoveTags: ['elb', elb.RemoveTagsCommand],
  SetIpAddressType: ['elb', elb.SetIpAddressTypeCommand],
  SetRulePriorities: ['elb', elb.SetRulePrioritiesCommand],
  SetSecurityGroups: ['elb', elb.SetSecurityGroupsCommand],
  SetSubnets: ['elb', elb.SetSubnetsCommand],
  AssociateWebACL: ['waf', waf.AssociateWebACLCommand],
  DisassociateWebACL: ['waf', waf.DisassociateWebACLCommand],
  GetWebACLForResource: ['waf', waf.GetWebACLForResourceCommand],
  ListWebACLs: ['waf', waf.ListWebACLsCommand],
} as const;

export type Commands = { [Name in keyof typeof COMMANDS]: (typeof COMMANDS)[Name][1] };

interface Client {
  send(command: unknown, options: { abortSignal: AbortSignal }): Promise<never>;
  destroy(): void;
}

/** Credentials, region and endpoint come from the SDK's standard chain. */
export function connect(): Connection {
  // The SDK makes Node agents from these options, and hands them on to the STS client of its credential chain.
  // Instance metadata and container credentials use agents of their own, so they are never proxied.
  const agent = { proxyEnv: proxyEnv() };
  const timeouts = { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true };
  const config = { maxAttempts: 5, requestHandler: { ...timeouts, httpAgent: agent, httpsAgent: agent } };
  const clients = {
    acm: new acm.ACMClient(config),
    ec2: new ec2.EC2Client(config),
    elb: new elb.ElasticLoadBalancingV2Client(config),
    waf: new waf.WAFV2Client(config),
  } as unknown as Record<'acm' | 'ec2' | 'elb' | 'waf', Client>;
  const delayOf = createPacer();
  const send: Aws = async (call, input, signal) => {
    const [service, Command] = COMMANDS[call];
    const delay = delayOf(`${service}:${call}`, performance.now());
    if (delay > 0) await sleep(delay, undefined, { signal });
    return clients[service].send(new (Command as new (input: unknown) => unknown)(input), {
      abortSignal: signal,
    });
  };
  return {
    aws: withLagRetries(send),
    close: () => Object.values(clients).forEach((client) => client.destroy()),
  };
}
