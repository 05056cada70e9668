import type { Cursor } from '../../../adapters/source/cursor.js';
import { faultOf } from '../../../domain/checkpoint/adapter/tensors.js';
import type { Factor, LowRank, MergedTensor } from '../../../domain/checkpoint/adapter/weights.js';
import { Defect, quoted } from '../../../domain/checkpoint/defect.js';
import { countOf, FLOAT_BYTES, type FloatTensor, type FloatType } from '../../../domain/checkpoint/safetensors.js';
import { TILE_COLUMNS, TILE_ROWS } from './kernel-source.js';
import { areasIn, bytesIn, giveLength, lengthOf, widen, type Kernel } from './kernel.js';
import type { PackedFactors } from './packed-factors.js';

/** About so many weights are computed at a time, which keeps them in the processor's cache. */
const SLICE = 2 ** 15;
/** About so many are read at a time. */
const BLOCK = 2 ** 20;
/** About so much is held of the factor that has a row for each row of the matrix. */
const WINDOW = 2 ** 20;
/** So many of the adapter's numbers are read at a time. */
const PIECE = 2 ** 17;

type Area = 'slice' | 'narrowed' | 'block' | 'left' | 'right' | 'rawPiece' | 'piece';

const roundUp = (count: number, step: number): number => Math.ceil(count / step) * step;
const roundDown = (count: number, step: number): number => count - (count % step);

/** Computes one tensor of the merged model, a few rows at a time. A row's bytes do not depend on what was read before. */
export class MergedRows {
  private readonly rows: number;
  private readonly columns: number;
  private readonly rank: number;
  /** Each is a multiple of the one before. */
  private readonly sliceRows: number;
  private readonly blockRows: number;
  private readonly windowRows: number;
  private readonly areas: Record<Area, Float32Array>;
  /** The first rows of what `areas.block` and `areas.left` hold. */
  private block: number | undefined;
  private window: number | undefined;
  private isPrepared = false;
  /** One for each output. */
  private magnitudes: Float32Array | undefined;
  private columnScales: Float32Array | undefined;
  private readonly tokenPlaces: Map<number, number>;

  /** `from` reads what the tensor starts from, and `adapter` all else, so that each moves forwards. */
  constructor(
    readonly tensor: MergedTensor,
    private readonly type: FloatType,
    private readonly kernel: Kernel,
    private readonly cursors: { from: Cursor; adapter: Cursor },
    private readonly packed: PackedFactors,
  ) {
    const { shape, lowRank, tokens } = tensor;
    const columns = (this.columns = shape.at(-1) ?? 1);
    this.rows = countOf(shape.slice(0, -1));
    this.rank = lowRank?.rank ?? 0;
    const rowsIn = (numbers: number, width: number, step: number): number =>
      roundUp(Math.min(this.rows, numbers / width), step);
    this.sliceRows = rowsIn(SLICE, columns, TILE_ROWS);
    this.blockRows = rowsIn(BLOCK, Math.max(columns, this.rank), this.sliceRows);
    this.windowRows = rowsIn(WINDOW, this.rank, this.blockRows);
    this.tokenPlaces = new Map(tokens?.indices.map((row, place) => [row, place]));
    this.areas = areasIn(kernel, {
      slice: this.sliceRows * columns + TILE_COLUMNS,
      narrowed: this.sliceRows * columns,
      rawPiece: PIECE,
      piece: PIECE,
      block: this.blockRows * columns,
      left: this.windowRows * this.rank,
      right: roundUp(columns, TILE_COLUMNS) * this.rank,
    });
  }

  /** `position` counts from the tensor's first byte. */
  async read(position: number, into: Buffer): Promise<void> {
    if (!this.isPrepared) await this.prepare();
    const rowBytes = this.columns * FLOAT_BYTES[this.type];
    for (let done = 0; done < into.length;) {
      const row = roundDown(Math.floor((position + done) / rowBytes), this.sliceRows);
      const values = await this.sumAt(row);
      await this.finish(row, values);
      const bytes = this.encode(values).subarray(
        position + done - row * rowBytes,
        position + into.length - row * rowBytes,
      );
      into.set(bytes, done);
      done += bytes.length;
    }
  }

  private async prepare(): Promise<void> {
    const { lowRank } = this.tensor;
    if (lowRank) await this.loadRight(lowRank);
    if (lowRank?.magnitude) {
      const magnitudes = (this.magnitudes = new Float32Array(countOf(lowRank.magnitude.shape)));
      await this.eachPiece(lowRank.magnitude, 0, magnitudes.length, (values, at) => magnitudes.set(values, at));
      if (lowRank.transposed) this.columnScales = await this.scalesOfColumns(magnitudes);
    }
    this.isPrepared = true;
  }

  /** A column's length needs every row, so here alone the matrix is read twice. */
  private async scalesOfColumns(magnitudes: Float32Array): Promise<Float32Array> {
    const { columns } = this;
    const squares = new Float64Array(columns);
    for (let row = 0; row < this.rows; row += this.sliceRows) {
      const values = await this.sumAt(row);
      for (let start = 0; start < values.length; start += columns) {
        for (let i = 0; i < columns; i++) squares[i]! += values[start + i]! * values[start + i]!;
      }
    }
    return magnitudes.map((magnitude, i) => magnitude / Math.sqrt(squares[i]!));
  }

  /** The slice that starts at `row`, with the low-rank product added. */
  private async sumAt(row: number): Promise<Float32Array> {
    const { columns, rank, kernel, areas } = this;
    const { lowRank } = this.tensor;
    const block = roundDown(row, this.blockRows);
    if (block !== this.block) await this.loadBlock(block);
    const { dtype } = this.tensor.weight as FloatTensor;
    const rowBytes = columns * FLOAT_BYTES[dtype];
    const count = Math.min(this.sliceRows, this.rows - row);
    widen(kernel, dtype, bytesIn(areas.block, count * rowBytes, (row - block) * rowBytes), areas.slice);

    if (lowRank) {
      const window = roundDown(row, this.windowRows);
      if (window !== this.window) await this.loadLeft(lowRank, window);
      for (let at = 0; at < count; at += TILE_ROWS) {
        const left = areas.left.byteOffset + 4 * rank * (row - window + at);
        kernel.add_product(areas.slice.byteOffset + 4 * columns * at, 4 * columns, left, areas.right.byteOffset, rank);
      }
    }
    return areas.slice.subarray(0, count * columns);
  }

  private async finish(firstRow: number, slice: Float32Array): Promise<void> {
    const { columns, magnitudes, columnScales } = this;
    const { addend, tokens } = this.tensor;
    if (!magnitudes && !addend && !tokens) return;
    for (let row = firstRow, start = 0; start < slice.length; row++, start += columns) {
      const values = slice.subarray(start, start + columns);
      if (columnScales) for (let i = 0; i < columns; i++) values[i]! *= columnScales[i]!;
      else if (magnitudes) giveLength(this.kernel, values, magnitudes[row]!);
      if (addend) {
        await this.eachPiece(addend.values, 0, columns, (piece, at) =>
          piece.forEach((value, i) => (values[at + i]! += value * addend.scale)),
        );
      }
      const place = this.tokenPlaces.get(row);
      if (tokens && place !== undefined) {
        await this.eachPiece(tokens.values, place * columns, columns, (piece, at) => values.set(piece, at));
      }
    }
  }

  private encode({ length }: Float32Array): Buffer {
    const { slice, narrowed } = this.areas;
    if (this.type === 'F32') return bytesIn(slice, 4 * length);
    slice.fill(0, length, length + TILE_COLUMNS);
    if (this.kernel[`narrow_${this.type}`](slice.byteOffset, slice.byteOffset + 4 * length, narrowed.byteOffset)) {
      throw new Defect(
        `the adapter makes a weight of ${quoted(this.tensor.name)} too large for the base's ${this.type}. ` +
          'Training diverged: use an earlier checkpoint.',
      );
    }
    return bytesIn(narrowed, 2 * length);
  }

  private async loadBlock(row: number): Promise<void> {
    const weight = this.tensor.weight as FloatTensor;
    const rowBytes = this.columns * FLOAT_BYTES[weight.dtype];
    const block = bytesIn(this.areas.block, this.blockRows * rowBytes);
    // Trainable tokens give the rows past its end.
    const stored = block.subarray(0, Math.max(0, weight.end - weight.start - row * rowBytes));
    this.block = undefined;
    if (stored.length > 0) await this.cursors.from.fill(stored, weight.file, weight.start + row * rowBytes);
    for (const twin of this.tensor.twins ?? []) await this.requireEqual(twin, row * rowBytes, stored);
    this.block = row;
  }

  private async requireEqual(twin: FloatTensor, position: number, bytes: Buffer): Promise<void> {
    const { weight } = this.tensor;
    for (let at = 0; at < bytes.length; at += 4 * PIECE) {
      const piece = bytesIn(this.areas.rawPiece, Math.min(4 * PIECE, bytes.length - at));
      if (twin.dtype === weight.dtype) await this.cursors.adapter.fill(piece, twin.file, twin.start + position + at);
      if (twin.dtype === weight.dtype && piece.equals(bytes.subarray(at, at + piece.length))) continue;
      throw faultOf(
        twin,
        `differs from ${quoted(weight.name)}, though the model has one matrix for both. If they were trained apart, ` +
          'put a config.json with "tie_word_embeddings": false beside the adapter.',
      );
    }
  }

  /** W + B·A, or else W + Aᵀ·Bᵀ. */
  private async loadRight({ a, b, rank, transposed }: LowRank): Promise<void> {
    const { columns, areas } = this;
    const right = areas.right.fill(0);
    const put = (k: number, column: number, value: number): void => {
      const lane = column % TILE_COLUMNS;
      right[(column - lane) * rank + k * TILE_COLUMNS + lane] = value;
    };
    if (transposed) await this.eachNumber(b, 0, columns * rank, (column, k, value) => put(k, column, value));
    else await this.eachNumber(a, 0, columns * rank, put);
  }

  private async loadLeft({ a, b, rank, scale, transposed }: LowRank, firstRow: number): Promise<void> {
    const left = this.areas.left.fill(0);
    const put = (row: number, k: number, value: number): void => {
      const lane = row % TILE_ROWS;
      left[(row - lane - firstRow) * rank + k * TILE_ROWS + lane] = value * scale;
    };
    const count = Math.min(this.windowRows, this.rows - firstRow);
    this.window = undefined;
    if (!transposed) await this.eachNumber(b, firstRow * rank, count * rank, put);
    for (let k = 0; transposed && k < rank; k++) {
      await this.eachNumber(a, k * this.rows + firstRow, count, (_, row, value) => put(row, k, value));
    }
    this.window = firstRow;
  }

  private eachNumber(
    matrix: Factor,
    first: number,
    count: number,
    use: (row: number, column: number, value: number) => void,
  ): Promise<void> {
    const width = matrix.shape[1]!;
    return this.eachPiece(matrix, first, count, (values, at) => {
      let row = Math.floor((first + at) / width);
      let column = (first + at) % width;
      for (let i = 0; i < values.length; i++) {
        use(row, column, values[i]!);
        if (++column < width) continue;
        column = 0;
        row++;
      }
    });
  }

  /** Reads numbers of one of the adapter's tensors. `at` counts from `first`. */
  private async eachPiece(
    tensor: Factor,
    first: number,
    count: number,
    use: (values: Float32Array, at: number) => void,
  ): Promise<void> {
    const width = FLOAT_BYTES[tensor.dtype];
    for (let at = 0; at < count; at += PIECE) {
      const values = this.areas.piece.subarray(0, count - at);
      const raw = bytesIn(this.areas.rawPiece, values.length * width);
      const { share } = tensor;
      if (share) await this.packed.fill(raw, { ...tensor, share }, first + at);
      else await this.cursors.adapter.fill(raw, tensor.file, tensor.start + (first + at) * width);
      widen(this.kernel, tensor.dtype, raw, values);
      if (!Number.isFinite(lengthOf(this.kernel, values))) {
        throw faultOf(tensor, 'holds NaN or infinity. Training diverged: use an earlier checkpoint.');
      }
      use(values, at);
    }
  }
}
