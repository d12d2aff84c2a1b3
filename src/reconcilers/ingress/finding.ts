/** What `weir check` says of one Ingress. */
export interface Finding {
  /** `namespace/name`. */
  readonly ingress: string;
  readonly verdict: 'refused' | 'differs';
  readonly message: string;
}
