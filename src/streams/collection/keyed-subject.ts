import { Observable, type Subscriber } from 'rxjs';
import { Multimap } from './multimap.ts';

/** A Subject for each key: a value reaches its own listeners only, however many other keys have some. */
export class KeyedSubject<T> {
  readonly #listeners = new Multimap<string, Subscriber<T>>();

  get observed(): boolean {
    return this.#listeners.size > 0;
  }

  on(key: string): Observable<T> {
    return new Observable((subscriber) => {
      this.#listeners.add(key, subscriber);
      return () => this.#listeners.delete(key, subscriber);
    });
  }

  next(key: string, value: T): void {
    if (!this.observed) return;
    for (const listener of [...this.#listeners.get(key)]) listener.next(value);
  }
}
