import { sameData } from '../../../../streams/index.ts';
import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import type { ActualListener, Listener } from '../model.ts';
import { listenerName } from '../names.ts';
import { missingEntries } from './tags.ts';

/** Client certificates are required `before` the listener's rules change, and no longer required only `after`. */
export function settingSteps(old: ActualListener, wanted: Listener): { before: Step[]; after: Step[] } {
  const { port, sslPolicy: SslPolicy, mutualAuth } = wanted;
  const ListenerArn = old.arn;
  const [before, after]: [Step[], Step[]] = [[], []];
  if (old.sslPolicy !== SslPolicy) {
    const subjects = [`ssl-policy ${port}`];
    before.push(
      step('ModifyListener', `on port ${port} to ${SslPolicy}`, { ListenerArn, SslPolicy }, { subjects }),
    );
  }
  if (old.alpnPolicy !== wanted.alpnPolicy) {
    const { alpnPolicy = 'None' } = wanted;
    const input = { ListenerArn, AlpnPolicy: [alpnPolicy] };
    before.push(step('ModifyListener', `on port ${port} to ALPN ${alpnPolicy}`, input, { subjects: [] }));
  }
  if (!sameData(old.mutualAuth, mutualAuth)) {
    const MutualAuthentication = mutualAuth ?? { Mode: 'off' };
    const what = `on port ${port} to mutual authentication ${MutualAuthentication.Mode}`;
    const subjects = [`mutual-authentication ${port}`];
    (mutualAuth?.Mode === 'verify' ? before : after).push(
      step('ModifyListener', what, { ListenerArn, MutualAuthentication }, { subjects }),
    );
  }
  const Attributes = toPairs(missingEntries(wanted.attributes ?? {}, old.attributes ?? {}));
  const subjects = Attributes.map(({ Key }) => `listener-attributes ${listenerName(wanted)} ${Key}`);
  if (Attributes.length > 0)
    before.push(
      step('ModifyListenerAttributes', `on port ${port}`, { ListenerArn, Attributes }, { subjects }),
    );
  return { before, after };
}
