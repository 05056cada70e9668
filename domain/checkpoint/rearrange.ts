/** Copies rows so that, in each head, row `i` of the first half is followed by row `i` of the second. */
export function interleaveRows(from: Uint8Array, to: Uint8Array, rowBytes: number, headSize: number): void {
  for (let row = 0; row < from.length / rowBytes; row++) {
    const inHead = row % headSize;
    const origin = row - inHead + (inHead >> 1) + (inHead & 1) * (headSize / 2);
    to.set(from.subarray(origin * rowBytes, (origin + 1) * rowBytes), row * rowBytes);
  }
}

const TILE = 32;

/** Fills `to` with the columns of a matrix of `rows` rows, from column `first` on. Values are `width` bytes wide. */
export function columnsAsRows(matrix: Uint8Array, to: Uint8Array, rows: number, first: number, width: 2 | 4): void {
  const Values = width === 2 ? Uint16Array : Uint32Array;
  const source = new Values(matrix.buffer as ArrayBuffer, matrix.byteOffset, matrix.length / width);
  const target = new Values(to.buffer as ArrayBuffer, to.byteOffset, to.length / width);
  const stride = source.length / rows;
  const count = target.length / rows;
  // A few rows at a time, so that what is read stays in the processor's cache.
  for (let top = 0; top < rows; top += TILE) {
    const bottom = Math.min(top + TILE, rows);
    for (let column = 0; column < count; column++) {
      for (let row = top; row < bottom; row++) target[column * rows + row] = source[row * stride + first + column]!;
    }
  }
}
