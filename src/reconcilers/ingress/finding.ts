/** What `weir check` says of one Ingress. */
export interface Finding {
  /** `namespace/name`. */
  readonly ingress: string;
  /** `new`: Weir would serve it, and the controller of its class does not. */
  readonly verdict: 'refused' | 'differs' | 'new';
  readonly message: string;
}
