/** Upstream's default rates, by `service:Call`. The calls of one row share its allowance. */
const RATES = [
  { calls: /^elb:(Register|Deregister)Targets/, perSecond: 4, burst: 20 },
  { calls: /^elb:Describe/, perSecond: 50, burst: 200 },
  { calls: /^elb:Modify/, perSecond: 3, burst: 20 },
  { calls: /^waf:(Associate|Disassociate)WebACL/, perSecond: 0.5, burst: 1 },
  { calls: /^waf:GetWebACLForResource/, perSecond: 1, burst: 1 },
];

/** Returns a function that books a call's turn, and gives the milliseconds until then. */
export function createPacer(): (call: string, nowMs: number) => number {
  const bookedUntil = new Map<object, number>();
  return (call, nowMs) => {
    const rate = RATES.find(({ calls }) => calls.test(call));
    if (!rate) return 0;
    const intervalMs = 1000 / rate.perSecond;
    const until = Math.max(bookedUntil.get(rate) ?? nowMs, nowMs) + intervalMs;
    bookedUntil.set(rate, until);
    return Math.max(0, until - nowMs - rate.burst * intervalMs);
  };
}
