/** A typed array that grows. */
export class NumberList<Values extends Uint32Array | Float64Array> {
  length = 0;
  private room: Values;

  constructor(private readonly Kind: new (length: number) => Values) {
    this.room = new Kind(1024);
  }

  push(...values: number[]): void {
    if (this.length + values.length > this.room.length) {
      const old = this.room;
      this.room = new this.Kind(2 * old.length);
      this.room.set(old);
    }
    for (const value of values) this.room[this.length++] = value;
  }

  values(): Values {
    return this.room.subarray(0, this.length) as Values;
  }
}
