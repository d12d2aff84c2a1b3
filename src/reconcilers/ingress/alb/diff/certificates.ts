import { step, type Step } from '../aws/steps.ts';
import type { Listener, ActualListener } from '../model.ts';

/** `promote` makes an extra certificate the default, which frees a slot. A certificate that stays is never absent. */
export function certificateSteps(
  { port, certificates }: Listener,
  old: ActualListener,
): Record<'promote' | 'add' | 'remove', Step[]> {
  const [first, ...others] = certificates;
  const [oldFirst, ...oldOthers] = old.certificates;
  const each = (
    call: `${'Add' | 'Remove'}ListenerCertificates` | 'ModifyListener',
    arns: string[] = [],
  ): Step[] =>
    arns.map((arn) =>
      step(
        call,
        `on port ${port}: ${arn}`,
        { ListenerArn: old.arn, Certificates: [{ CertificateArn: arn }] },
        { subjects: [arn] },
      ),
    );
  const missing = others.filter((arn) => !oldOthers.includes(arn));
  const leaving = oldOthers.filter((arn) => !certificates.includes(arn));
  const byRole = (arns: string[]): { oldDefault?: string[]; rest?: string[] } =>
    Object.groupBy(arns, (arn) => (arn === oldFirst ? 'oldDefault' : 'rest'));
  const [added, removed] = [byRole(missing), byRole(leaving)];
  const changeDefault = [
    ...each('AddListenerCertificates', added.oldDefault),
    ...each('ModifyListener', first && first !== oldFirst ? [first] : []),
    // AWS may list the default among the others too, and refuses to remove it while it is the default.
    ...each('RemoveListenerCertificates', removed.oldDefault),
  ];
  const isPromotion = first !== undefined && oldOthers.includes(first);
  const add = each('AddListenerCertificates', added.rest);
  return {
    promote: isPromotion ? changeDefault : [],
    add: isPromotion ? add : [...changeDefault, ...add],
    remove: each('RemoveListenerCertificates', removed.rest),
  };
}

/** The number of extra certificates if all were added before any was removed. */
export function peakOfCertificates(wanted: readonly Listener[], found: readonly Listener[]): number {
  return new Set(
    [...wanted, ...found].flatMap(({ port, certificates }) =>
      certificates.slice(1).map((arn) => `${port} ${arn}`),
    ),
  ).size;
}
