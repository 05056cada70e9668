// Pieces of WebAssembly's text format. Each function returns an expression or some statements.

export const get = (name: string): string => `(local.get $${name})`;
export const set = (name: string, value: string): string => `(local.set $${name} ${value})`;
export const locals = (type: string, names: string[]): string =>
  names.map((name) => `(local $${name} ${type})`).join(' ');

export const int = (value: number): string => `(i32.const ${value})`;
export const plus = (name: string, bytes: number): string => `(i32.add ${get(name)} ${int(bytes)})`;
export const advance = (name: string, bytes: number): string => set(name, plus(name, bytes));

export const splat = (bits: number): string => `(v128.const i32x4 ${`${bits} `.repeat(4)})`;
export const floats = (value: string | number): string => `(v128.const f32x4 ${`${value} `.repeat(4)})`;

/** `pointer` names a local. */
export const load = (pointer: string, offset: number): string => `(v128.load offset=${offset} ${get(pointer)})`;
export const loadToAllLanes = (pointer: string, offset: number): string =>
  `(v128.load32_splat offset=${offset} ${get(pointer)})`;
export const store = (pointer: string, offset: number, value: string): string =>
  `(v128.store offset=${offset} align=1 ${get(pointer)} ${value})`;

const binary =
  (instruction: string) =>
  (a: string, b: string): string =>
    `(${instruction} ${a} ${b})`;

export const add = binary('f32x4.add');
export const sub = binary('f32x4.sub');
export const mul = binary('f32x4.mul');
export const div = binary('f32x4.div');
export const less = binary('f32x4.lt');
export const greater = binary('f32x4.gt');
export const and = binary('v128.and');
export const or = binary('v128.or');
export const abs = (value: string): string => `(f32x4.abs ${value})`;
export const neg = (value: string): string => `(f32x4.neg ${value})`;
export const choose = (mask: string, yes: string, no: string): string => `(v128.bitselect ${yes} ${no} ${mask})`;
export const addTo = (name: string, value: string): string => set(name, add(get(name), value));

/** Picks lanes of `bytes` bytes from two vectors. The second's are numbered on from the first's. */
export function shuffle(bytes: number, lanes: number[], a: string, b: string): string {
  const picks = lanes.flatMap((lane) => Array.from({ length: bytes }, (_, byte) => lane * bytes + byte));
  return `(i8x16.shuffle ${picks.join(' ')} ${a} ${b})`;
}

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const each = <Item>(items: readonly Item[], code: (item: Item, index: number) => string): string =>
  items.map(code).join('\n');

/** Runs `body` `times` times, with the local `pointer` going from `$work` in steps of `stride`. */
export function walk(pointer: string, times: number, stride: number, body: string): string {
  return `
    ${set(pointer, get('work'))}
    (loop $walk
      ${body}
      ${advance(pointer, stride)}
      (br_if $walk (i32.ne ${get(pointer)} ${plus('work', times * stride)})))`;
}
