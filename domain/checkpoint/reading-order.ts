/** A part is in memory from its first byte's arrival until its last. */
const OPEN_BYTES = 192 * 2 ** 20;
const FEWEST_OPEN = 16;

interface Placed {
  position: number;
  length: number;
}

/**
 * The source's order, in which experts come by name (0, 1, 10, 100) and fill three stacks side by side. Only where that
 * would leave too many of the output's parts unfinished does it fetch what the first of them lacks, and then go on.
 */
export function inReadingOrder<Tensor extends Placed>(tensors: Tensor[], partSize: number): Tensor[] {
  const partsOf = ({ position, length }: Placed): number[] => {
    const first = Math.floor(position / partSize);
    return Array.from({ length: Math.ceil((position + length) / partSize) - first }, (_, at) => first + at);
  };
  const lacking = new Map<number, Set<Tensor>>();
  for (const tensor of tensors) {
    for (const part of partsOf(tensor)) lacking.set(part, (lacking.get(part) ?? new Set<Tensor>()).add(tensor));
  }

  const order = new Set<Tensor>();
  const open = new Set<number>();
  const read = (tensor: Tensor): void => {
    order.add(tensor);
    for (const part of partsOf(tensor)) {
      const rest = lacking.get(part)!;
      rest.delete(tensor);
      if (rest.size > 0) open.add(part);
      else open.delete(part);
    }
  };
  const most = Math.max(FEWEST_OPEN, OPEN_BYTES / partSize);
  for (const tensor of tensors) {
    read(tensor);
    while (open.size > most) for (const lacked of lacking.get(Math.min(...open))!) read(lacked);
  }
  return [...order];
}
