// An account in memory that behaves as AWS documents where moto does not: it enforces quotas, pages, drains targets,
// fills in defaults, answers a repeated create with what exists, never returns a client secret, and checks health
// only in target groups that a rule names. On request it also lags and throttles.

import { isWithin } from '../../../../src/reconcilers/ingress/alb/cidrs.ts';

const fail = (name, message = name) => {
  throw Object.assign(new Error(message), { name });
};
const copy = (value) => JSON.parse(JSON.stringify(value));
const asMap = (pairs = []) => Object.fromEntries(pairs.map(({ Key, Value }) => [Key, Value]));
const asPairs = (map) => Object.entries(map).map(([Key, Value]) => ({ Key, Value }));
const forwards = (actions) =>
  actions.flatMap((each) => each.ForwardConfig?.TargetGroups.map((group) => group.TargetGroupArn) ?? []);
const takingTraffic = (actions) =>
  actions.flatMap(({ ForwardConfig }) =>
    (ForwardConfig?.TargetGroups ?? []).flatMap(({ TargetGroupArn, Weight }) =>
      Weight === 0 ? [] : TargetGroupArn,
    ),
  );
const NOT_FOUND = {
  'arn:targetgroup/': 'TargetGroupNotFoundException',
  'arn:balancer/': 'LoadBalancerNotFoundException',
  'arn:listener/': 'ListenerNotFoundException',
  'arn:rule/': 'RuleNotFoundException',
  'sg-': 'InvalidGroup.NotFound',
};
const notFound = (id) => fail(NOT_FOUND[/^(sg-|.*?\/)/.exec(id)?.[0]], id);
/** The property tests ask about the same few patterns and URLs after every write. */
const cached =
  (make, made = new Map()) =>
  (text) =>
    made.getOrInsertComputed(text, make);
const parseUrl = cached((url) => new URL(url));
const glob = cached(
  (pattern) => new RegExp(`^${pattern.replace(/[.+]/g, '\\$&').replaceAll('*', '.*').replaceAll('?', '.')}$`),
);
const isInRange = cached((text) => isWithin(text.split(' ')[0], text.split(' ').slice(1)));
const PAGE = 7;
const GROUP_PROTOCOLS = { HTTP: ['HTTP', 'HTTPS'], HTTPS: ['HTTP', 'HTTPS'], TLS: ['TCP', 'TLS'] };
const hasTls = (protocol) => ['HTTPS', 'TLS'].includes(protocol);

export class StrictAws {
  limits = { rules: 100, targetGroups: 100, listeners: 50, certificates: 25 };
  balancers = [];
  listeners = [];
  rules = [];
  groups = [];
  securityGroups = [];
  interfaces = [];
  certificates = [];
  routeTables = [];
  subnets = [...'ab'].flatMap((zone, z) =>
    ['internal-elb', 'elb'].map((role, r) =>
      subnet(
        `subnet-${zone}${role.length}`,
        zone,
        { [`kubernetes.io/role/${role}`]: '1' },
        { CidrBlock: `10.0.${100 + 2 * r + z}.0/24` },
      ),
    ),
  );
  hasShield = true;
  /** When new load balancers say that they were created. */
  now = 0;
  writes = [];
  /** Runs before each write, and may throw. */
  beforeWrite = (_call, _input) => undefined;
  /** Runs after each. */
  afterWrite = (_call, _input) => undefined;
  /** For this many calls, a new resource is neither listed nor found, and a deleted load balancer holds its groups. */
  lag = 0;
  /** Whether to throttle a call. */
  throttles = (_call) => false;
  #serial = 0;
  #calls = 0;
  #hiddenUntil = new Map();
  #heldUntil = new Map();
  #isHidden = (id) => this.#hiddenUntil.get(id) >= this.#calls;

  /** Ends the lag of all that exists now. */
  catchUp = () => this.#hiddenUntil.clear();

  port = async (call, input) => {
    const isWrite = !/^(Describe|List|Get)/.test(call);
    this.#calls++;
    if (this.throttles(call)) fail('Throttling', 'Rate exceeded');
    for (const id of this.lag ? (JSON.stringify(input).match(/arn:[^"]+|sg-\d+/g) ?? []) : []) {
      if (this.#isHidden(id) && input.SecurityGroups?.includes(id)) fail('InvalidSecurityGroupException');
      if (this.#isHidden(id)) notFound(id);
      if (call.startsWith('Delete') && this.#heldUntil.get(id) >= this.#calls)
        fail(id.startsWith('sg-') ? 'DependencyViolation' : 'ResourceInUseException');
    }
    if (isWrite) this.beforeWrite(call, input);
    const output = this[call](copy(input)) ?? {};
    if (isWrite) {
      this.writes.push(call);
      this.#checkQuotas();
      this.afterWrite(call, input);
    }
    return output;
  };

  /** What a request gets, such as `oidc(secret) shop/cart-web:80`, `404` or `closed`. */
  answer(url, balancer = this.balancers[0]) {
    const { protocol, hostname, pathname, port } = parseUrl(url);
    const Port = Number(port) || (protocol === 'https:' ? 443 : 80);
    const listener = this.listeners.find(
      (each) => each.LoadBalancerArn === balancer?.arn && each.Port === Port,
    );
    if (!listener) return 'closed';
    const holds = ({ HostHeaderConfig: host, PathPatternConfig: path }) =>
      (host ?? path)?.Values.some((pattern) => glob(pattern).test(host ? hostname : pathname));
    const rule = this.#rulesOf(listener.arn).find(({ Conditions }) => Conditions.every(holds));
    const text = (
      { AuthenticateOidcConfig: oidc, FixedResponseConfig, RedirectConfig, Type },
      _,
      actions,
    ) => {
      if (Type === 'forward')
        return takingTraffic(actions)
          .map((arn) => this.#find(arn).tags['ingress.k8s.aws/resource'] ?? arn)
          .join('+');
      return oidc
        ? `oidc(${oidc.ClientSecret})`
        : (FixedResponseConfig?.StatusCode ?? (RedirectConfig ? `redirect(${RedirectConfig.Port})` : Type));
    };
    return (rule?.Actions ?? listener.DefaultActions).map(text).join(' ');
  }

  /** What a client gets from a network listener, such as `TLS shop/web:443 ip`, or `closed`. */
  connect(transport, Port, client, balancer = this.balancers[0]) {
    const listener = this.#listenersOf(balancer?.arn).find(
      (each) => each.Port === Port && each.Protocol.replace('TLS', 'TCP').includes(transport),
    );
    const lets = ({ IpProtocol, FromPort, ToPort, IpRanges }) =>
      IpProtocol === transport.toLowerCase() &&
      FromPort <= Port &&
      Port <= ToPort &&
      isInRange(`${client} ${IpRanges[0].CidrIp}`);
    const groups = balancer?.SecurityGroups.map((id) => this.#find(id)) ?? [];
    if (!listener || (groups.length > 0 && !groups.some(({ grants }) => grants.values().some(lets))))
      return 'closed';
    const { tags, TargetType } = this.#find(takingTraffic(listener.DefaultActions)[0]);
    return `${listener.Protocol} ${tags['service.k8s.aws/resource']} ${TargetType}`;
  }

  #find(arn) {
    for (const list of [this.groups, this.listeners, this.rules, this.balancers, this.securityGroups])
      for (const each of list) if (each.arn === arn) return each;
    return notFound(arn);
  }

  #add(list, type, { Tags, ...fields }) {
    list.push({ ...fields, arn: `${type}${++this.#serial}`, tags: asMap(Tags), attributes: {} });
    if (this.lag) this.#hiddenUntil.set(list.at(-1).arn, this.#calls + this.lag);
    return list.at(-1);
  }

  #rulesOf = (arn) =>
    this.rules.filter(({ ListenerArn }) => ListenerArn === arn).sort((a, b) => a.Priority - b.Priority);
  #listenersOf = (arn) => this.listeners.filter(({ LoadBalancerArn }) => LoadBalancerArn === arn);
  #usedBy = (arn) =>
    new Set(
      this.#listenersOf(arn).flatMap((each) =>
        [each.DefaultActions, ...this.#rulesOf(each.arn).map(({ Actions }) => Actions)].flatMap(forwards),
      ),
    );

  #page(name, all, { Marker = 0 }) {
    const items = all.filter((each) => !this.#isHidden(each.arn ?? each.RuleArn));
    const end = Number(Marker) + PAGE;
    return {
      [name]: items.slice(Number(Marker), end),
      NextMarker: end < items.length ? String(end) : undefined,
    };
  }

  // A step past a quota is a fault of the code under test, so these are not errors that it would handle.
  #checkQuotas() {
    for (const { arn } of this.balancers) {
      const listeners = this.#listenersOf(arn);
      const counts = {
        rules: listeners.flatMap((each) => this.#rulesOf(each.arn)).length,
        targetGroups: this.#usedBy(arn).size,
        listeners: listeners.length,
        certificates: listeners.flatMap(({ extras, Certificates }) =>
          extras.filter((each) => each !== Certificates[0].CertificateArn),
        ).length,
      };
      for (const name in counts) if (counts[name] > this.limits[name]) fail('OverQuota', name);
      for (const priorities of listeners.map((each) =>
        this.#rulesOf(each.arn).map(({ Priority }) => Priority),
      )) {
        if (new Set(priorities).size < priorities.length) fail('PriorityInUseException');
        if (priorities.some((each) => !(each >= 1 && each <= 50_000))) fail('BadPriority');
      }
    }
  }

  #checkActions(actions, { Protocol, LoadBalancerArn }) {
    if (Protocol !== 'HTTPS' && actions.some(({ Type }) => Type === 'jwt-validation'))
      fail('BadAuthentication');
    for (const { AuthenticateOidcConfig: oidc } of actions)
      if (oidc && (Protocol !== 'HTTPS' || !oidc.ClientSecret === !oidc.UseExistingClientSecret))
        fail('BadAuthentication');
    for (const arn of forwards(actions)) {
      const group = this.#find(arn);
      if (group.Protocol && !(GROUP_PROTOCOLS[Protocol] ?? [Protocol]).includes(group.Protocol))
        fail('BadProtocol');
      if (!Protocol.startsWith('HTTP') && group.Protocol !== this.#find(forwards(actions)[0]).Protocol)
        fail('InvalidLoadBalancerActionException');
      if (this.balancers.some((each) => each.arn !== LoadBalancerArn && this.#usedBy(each.arn).has(arn)))
        fail('TargetGroupAssociationLimitException');
    }
  }

  #checkCertificates(certificates = []) {
    if (certificates.some(({ CertificateArn }) => CertificateArn.endsWith('missing')))
      fail('CertificateNotFoundException');
  }

  #shown(actions) {
    return copy(actions)
      .map((action) => {
        delete action.AuthenticateOidcConfig?.ClientSecret;
        const { ForwardConfig: config } = action;
        if (config) config.TargetGroupStickinessConfig ??= { Enabled: false, DurationSeconds: 3600 };
        return config?.TargetGroups.reverse().length === 1
          ? { ...action, TargetGroupArn: forwards([action])[0] }
          : action;
      })
      .reverse();
  }

  DescribeLoadBalancers(input) {
    const shown = this.balancers.map((each) => ({
      ...each,
      LoadBalancerArn: each.arn,
      LoadBalancerName: each.Name,
      DNSName: `${each.Name}.ELB.example`,
      State: { Code: each.state },
      CreatedTime: new Date(each.createdAt),
      AvailabilityZones: each.SubnetMappings.map(({ SubnetId, ...address }) => ({
        SubnetId,
        LoadBalancerAddresses: [address],
      })),
    }));
    return this.#page('LoadBalancers', shown, input);
  }
  CreateLoadBalancer(input) {
    const fields = {
      SecurityGroups: [],
      ...input,
      ...placement(input),
      VpcId: 'vpc-1',
      state: 'active',
      createdAt: this.now + this.#serial,
    };
    const { arn } =
      this.balancers.find(({ Name }) => Name === input.Name) ??
      this.#add(this.balancers, `arn:balancer/${input.Type === 'network' ? 'net' : 'app'}/`, fields);
    return { LoadBalancers: [{ LoadBalancerArn: arn }] };
  }
  DeleteLoadBalancer({ LoadBalancerArn }) {
    if (this.#find(LoadBalancerArn).attributes['deletion_protection.enabled'] === 'true')
      fail('OperationNotPermittedException');
    for (const id of [...this.#usedBy(LoadBalancerArn), ...this.#find(LoadBalancerArn).SecurityGroups])
      this.#heldUntil.set(id, this.#calls + this.lag);
    for (const { arn } of this.#listenersOf(LoadBalancerArn)) this.DeleteListener({ ListenerArn: arn });
    this.balancers = this.balancers.filter(({ arn }) => arn !== LoadBalancerArn);
  }
  SetIpAddressType = ({ LoadBalancerArn, ...fields }) =>
    void Object.assign(this.#find(LoadBalancerArn), fields);
  SetSubnets(input) {
    for (const old of this.#find(input.LoadBalancerArn).SubnetMappings) {
      const next = placement(input).SubnetMappings.find(({ SubnetId }) => SubnetId === old.SubnetId) ?? old;
      if (next.AllocationId !== old.AllocationId || next.PrivateIPv4Address !== old.PrivateIPv4Address)
        fail('AddressChanged');
    }
    this.SetIpAddressType({ ...input, ...placement(input) });
  }
  SetSecurityGroups(input) {
    if (!input.SecurityGroups.length || !this.#find(input.LoadBalancerArn).SecurityGroups.length)
      fail('GroupsAddedOrRemoved');
    this.SetIpAddressType(input);
  }
  DescribeLoadBalancerAttributes = ({ LoadBalancerArn, TargetGroupArn, ListenerArn }) => ({
    Attributes: asPairs({
      'some.default': 'on',
      ...(TargetGroupArn && { 'proxy_protocol_v2.enabled': 'false' }),
      ...this.#find(LoadBalancerArn ?? TargetGroupArn ?? ListenerArn).attributes,
    }),
  });
  DescribeTargetGroupAttributes = this.DescribeLoadBalancerAttributes;
  ModifyLoadBalancerAttributes = ({ LoadBalancerArn, TargetGroupArn, ListenerArn, Attributes }) => {
    if (Attributes.some(({ Key }) => Key === 'unknown'))
      fail('ValidationError', "attribute key 'unknown' is not recognized");
    Object.assign(this.#find(LoadBalancerArn ?? TargetGroupArn ?? ListenerArn).attributes, asMap(Attributes));
  };
  ModifyTargetGroupAttributes = this.ModifyLoadBalancerAttributes;
  DescribeListenerAttributes = this.DescribeLoadBalancerAttributes;
  ModifyListenerAttributes = this.ModifyLoadBalancerAttributes;

  DescribeTrustStores = ({ Names: [name] }) =>
    name === 'clients'
      ? { TrustStores: [{ TrustStoreArn: 'arn:truststore/clients' }] }
      : fail('TrustStoreNotFoundException');
  /** One to a page, and as in WAF the last of them still has a marker. */
  ListWebACLs({ NextMarker = '0' }) {
    const Name = ['first', 'second'][NextMarker];
    return Name
      ? { WebACLs: [{ Name, ARN: `arn:acl/${Name}` }], NextMarker: String(Number(NextMarker) + 1) }
      : { WebACLs: [] };
  }
  GetWebACLForResource = ({ ResourceArn }) => ({ WebACL: { ARN: this.#find(ResourceArn).webAcl } });
  AssociateWebACL = ({ ResourceArn, WebACLArn }) => void (this.#find(ResourceArn).webAcl = WebACLArn);
  DisassociateWebACL = this.AssociateWebACL;

  DescribeProtection = ({ ResourceArn }) => ({
    Protection: this.#find(ResourceArn).protection ?? fail('ResourceNotFoundException'),
  });
  CreateProtection({ Name, ResourceArn }) {
    if (!this.hasShield) fail('ResourceNotFoundException', 'The subscription does not exist.');
    if (this.#find(ResourceArn).protection) fail('ResourceAlreadyExistsException');
    this.#find(ResourceArn).protection = { Id: ResourceArn, Name };
  }
  DeleteProtection = ({ ProtectionId }) => void delete this.#find(ProtectionId).protection;

  DescribeTags({ ResourceArns }) {
    if (ResourceArns.length > 20) fail('TooManyArns');
    return {
      TagDescriptions: ResourceArns.map((arn) => ({ ResourceArn: arn, Tags: asPairs(this.#find(arn).tags) })),
    };
  }
  AddTags = ({ ResourceArns, Resources, Tags }) =>
    void Object.assign(this.#find((ResourceArns ?? Resources)[0]).tags, asMap(Tags));
  CreateTags = this.AddTags;
  RemoveTags = ({ ResourceArns, TagKeys }) =>
    TagKeys.forEach((key) => delete this.#find(ResourceArns[0]).tags[key]);
  DeleteTags = ({ Resources, Tags }) =>
    this.RemoveTags({ ResourceArns: Resources, TagKeys: Object.keys(asMap(Tags)) });

  DescribeListeners(input) {
    const shown = this.#listenersOf(input.LoadBalancerArn).map((each) => ({
      ...each,
      ListenerArn: each.arn,
      MutualAuthentication: each.MutualAuthentication ?? { Mode: 'off' },
      DefaultActions: this.#shown(each.DefaultActions),
    }));
    return this.#page('Listeners', shown, input);
  }
  CreateListener(input) {
    if (this.#listenersOf(input.LoadBalancerArn).some(({ Port }) => Port === input.Port))
      fail('DuplicateListenerException');
    if (hasTls(input.Protocol) !== !!input.Certificates?.[0].CertificateArn) fail('BadCertificate');
    this.#checkCertificates(input.Certificates);
    this.#checkActions(input.DefaultActions, input);
    return {
      Listeners: [{ ListenerArn: this.#add(this.listeners, 'arn:listener/', { ...input, extras: [] }).arn }],
    };
  }
  ModifyListener({ ListenerArn, ...fields }) {
    this.#checkCertificates(fields.Certificates);
    const listener = this.#find(ListenerArn);
    const next = { ...listener, ...fields };
    this.#checkActions(fields.Protocol ? next.DefaultActions : (fields.DefaultActions ?? []), next);
    if (hasTls(fields.Protocol) && !(fields.Certificates && fields.SslPolicy)) fail('BadCertificate');
    const plain = { Certificates: undefined, SslPolicy: undefined, AlpnPolicy: undefined, extras: [] };
    Object.assign(listener, fields, !hasTls(next.Protocol) && plain);
  }
  DeleteListener({ ListenerArn }) {
    this.listeners = this.listeners.filter(({ arn }) => arn !== ListenerArn);
    this.rules = this.rules.filter((rule) => rule.ListenerArn !== ListenerArn);
  }
  DescribeListenerCertificates(input) {
    const { Certificates, extras } = this.#find(input.ListenerArn);
    const shown = [
      { ...Certificates[0], IsDefault: true },
      ...extras.map((CertificateArn) => ({ CertificateArn, IsDefault: false })),
    ];
    return this.#page('Certificates', shown, input);
  }
  AddListenerCertificates({ ListenerArn, Certificates }) {
    this.#checkCertificates(Certificates);
    const listener = this.#find(ListenerArn);
    listener.extras = [...new Set([...listener.extras, Certificates[0].CertificateArn])];
  }
  RemoveListenerCertificates({ ListenerArn, Certificates: [{ CertificateArn }] }) {
    const listener = this.#find(ListenerArn);
    if (listener.Certificates[0].CertificateArn === CertificateArn) fail('OperationNotPermittedException');
    listener.extras = listener.extras.filter((each) => each !== CertificateArn);
  }

  DescribeRules(input) {
    const shown = this.#rulesOf(input.ListenerArn).map(
      ({ arn, Priority, Conditions, Actions, Transforms = [] }) => ({
        RuleArn: arn,
        Priority: String(Priority),
        Conditions: Conditions.map((each) => ({
          ...each,
          Values: (each.HostHeaderConfig ?? each.PathPatternConfig)?.Values,
        })).reverse(),
        Actions: this.#shown(Actions),
        Transforms: Transforms.toReversed(),
      }),
    );
    return this.#page('Rules', [...shown, { IsDefault: true, Priority: 'default' }], input);
  }
  CreateRule(input) {
    if (this.#rulesOf(input.ListenerArn).some(({ Priority }) => Priority === input.Priority))
      fail('PriorityInUseException');
    const values = input.Conditions.flatMap((each) =>
      Object.values(each).flatMap((config) => config.Values ?? []),
    );
    if (values.length > 5) fail('ValidationError', 'a rule can only have 5 condition values');
    this.#checkActions(input.Actions, this.#find(input.ListenerArn));
    return { Rules: [{ RuleArn: this.#add(this.rules, 'arn:rule/', input).arn }] };
  }
  ModifyRule({ RuleArn, ...fields }) {
    this.#checkActions(fields.Actions, this.#find(this.#find(RuleArn).ListenerArn));
    Object.assign(this.#find(RuleArn), fields);
  }
  DeleteRule = ({ RuleArn }) => void this.rules.splice(this.rules.indexOf(this.#find(RuleArn)), 1);
  SetRulePriorities = ({ RulePriorities }) =>
    RulePriorities.forEach(({ RuleArn, Priority }) => (this.#find(RuleArn).Priority = Priority));

  DescribeTargetGroups(input) {
    const shown = this.groups.map((each) => ({
      ...each,
      TargetGroupArn: each.arn,
      TargetGroupName: each.Name,
      LoadBalancerArns: this.balancers
        .filter(({ arn }) => this.#usedBy(arn).has(each.arn))
        .map(({ arn }) => arn),
    }));
    return this.#page(
      'TargetGroups',
      shown.filter(
        ({ Name, arn }) =>
          (input.Names ?? input.TargetGroupArns)?.some((each) => [Name, arn].includes(each)) ?? true,
      ),
      input,
    );
  }
  CreateTargetGroup(input) {
    if (input.HealthCheckProtocol === 'TCP' && (input.Matcher || input.HealthCheckPath))
      fail('BadHealthCheck');
    if (input.ProtocolVersion && !input.Protocol.startsWith('HTTP')) fail('BadProtocolVersion');
    const { arn } =
      this.groups.find(({ Name }) => Name === input.Name) ??
      this.#add(this.groups, `arn:targetgroup/${input.Name}/`, { ...input, targets: [] });
    return { TargetGroups: [{ TargetGroupArn: arn }] };
  }
  ModifyTargetGroup = ({ TargetGroupArn, ...fields }) =>
    void Object.assign(this.#find(TargetGroupArn), fields);
  DeleteTargetGroup({ TargetGroupArn }) {
    if (this.#isUsed(TargetGroupArn)) fail('ResourceInUseException');
    this.groups = this.groups.filter(({ arn }) => arn !== TargetGroupArn);
  }
  DescribeTargetHealth = ({ TargetGroupArn }) => ({
    TargetHealthDescriptions: this.#find(TargetGroupArn).targets.map(({ State, ...Target }) => ({
      Target,
      TargetHealth: { State: State === 'initial' && !this.#isUsed(TargetGroupArn) ? 'unused' : State },
    })),
  });
  #isUsed = (group) => this.balancers.some(({ arn }) => this.#usedBy(arn).has(group));
  /** Makes the new targets healthy, in each target group that a rule names. */
  passHealthChecks() {
    for (const { targets } of this.groups.filter(({ arn }) => this.#isUsed(arn)))
      for (const target of targets) if (target.State === 'initial') target.State = 'healthy';
  }
  RegisterTargets({ TargetGroupArn, Targets }, State = 'initial') {
    if (Targets.length > 200) fail('TooManyInOneCall');
    const group = this.#find(TargetGroupArn);
    const others = group.targets.filter(
      (old) => !Targets.some(({ Id, Port }) => old.Id === Id && old.Port === Port),
    );
    group.targets = [...others, ...Targets.map((target) => ({ ...target, State }))];
  }
  DeregisterTargets = (input) => this.RegisterTargets(input, 'draining');

  #filtered(items, { Filters = [] }, fields) {
    const valuesOf = (item, name) =>
      [
        name.startsWith('tag:')
          ? asMap(item.Tags)[name.slice(4)]
          : name === 'vpc-id'
            ? 'vpc-1'
            : fields(item)[name],
      ].flat();
    return items.filter((item) =>
      Filters.every(({ Name, Values }) => valuesOf(item, Name).some((value) => Values.includes(value))),
    );
  }
  DescribeVpcs = (input) => ({
    Vpcs: this.#filtered([{ CidrBlockAssociationSet: [{ CidrBlock: '10.0.0.0/16' }] }], input),
  });
  DescribeRouteTables = () => ({ RouteTables: this.routeTables });
  DescribeSubnets = (input) => ({
    Subnets: this.#filtered(this.subnets, input, ({ SubnetId }) => ({ 'subnet-id': SubnetId })),
  });
  DescribeNetworkInterfaces = (input) => ({
    NetworkInterfaces: this.#filtered(
      this.interfaces,
      input,
      ({ Groups, Attachment, PrivateIpAddresses = [] }) => ({
        'group-id': Groups.map(({ GroupId }) => GroupId),
        'attachment.instance-id': Attachment?.InstanceId,
        'addresses.private-ip-address': PrivateIpAddresses.map((each) => each.PrivateIpAddress),
      }),
    ),
  });
  ListCertificates = () => ({ CertificateSummaryList: this.certificates });

  DescribeSecurityGroups(input) {
    const shown = this.securityGroups.map(({ arn, tags, grants }) => ({
      GroupId: arn,
      Tags: asPairs(tags),
      IpPermissions: copy([...grants.values()]),
    }));
    const fields = ({ GroupId, IpPermissions }) => ({
      'group-id': GroupId,
      'ip-permission.group-id': IpPermissions.map((each) => each.UserIdGroupPairs?.[0].GroupId),
    });
    return {
      SecurityGroups: this.#filtered(shown, input, fields).filter(
        ({ GroupId }) => !this.#isHidden(GroupId) && (input.GroupIds?.includes(GroupId) ?? true),
      ),
    };
  }
  CreateSecurityGroup({ GroupName, TagSpecifications }) {
    if (this.securityGroups.some((each) => each.GroupName === GroupName)) fail('InvalidGroup.Duplicate');
    return {
      GroupId: this.#add(this.securityGroups, 'sg-', {
        GroupName,
        Tags: TagSpecifications?.[0].Tags,
        grants: new Map(),
      }).arn,
    };
  }
  DeleteSecurityGroup({ GroupId }) {
    const isNamed = this.securityGroups.some(({ grants }) =>
      [...grants.keys()].some((key) => key.endsWith(` ${GroupId}`)),
    );
    if (isNamed || this.balancers.some(({ SecurityGroups }) => SecurityGroups.includes(GroupId)))
      fail('DependencyViolation');
    this.securityGroups = this.securityGroups.filter(({ arn }) => arn !== GroupId);
  }
  AuthorizeSecurityGroupIngress({ GroupId, IpPermissions }) {
    const { grants } = this.#find(GroupId);
    for (const [key, grant] of IpPermissions.flatMap(grantsIn))
      grants.set(grants.has(key) ? fail('InvalidPermission.Duplicate') : key, grant);
  }
  RevokeSecurityGroupIngress({ GroupId, IpPermissions }) {
    for (const [key] of IpPermissions.flatMap(grantsIn))
      if (!this.#find(GroupId).grants.delete(key)) fail('InvalidPermission.NotFound');
  }
  UpdateSecurityGroupRuleDescriptionsIngress(input) {
    this.RevokeSecurityGroupIngress(input);
    this.AuthorizeSecurityGroupIngress(input);
  }
}

/** One for each source, under a key such as `80-80 0.0.0.0/0` or `udp 53-53 ::/0`. */
function grantsIn({ IpProtocol, FromPort, ToPort, ...sources }) {
  return Object.entries(sources).flatMap(([field, list]) =>
    list.map((source) => [
      `${IpProtocol === 'tcp' ? '' : `${IpProtocol} `}${FromPort}-${ToPort} ${Object.values(source)[0]}`,
      { IpProtocol, FromPort, ToPort, [field]: [source] },
    ]),
  );
}

function placement({ Subnets, SubnetMappings = Subnets.map((SubnetId) => ({ SubnetId })) }) {
  return { Subnets: SubnetMappings.map(({ SubnetId }) => SubnetId), SubnetMappings };
}

export function subnet(SubnetId, AvailabilityZone, tags = {}, more = {}) {
  return { SubnetId, AvailabilityZone, AvailableIpAddressCount: 100, Tags: asPairs(tags), ...more };
}
