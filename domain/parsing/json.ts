/** Undefined if `text` is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Why a line of JSON Lines does not parse, if it is one of the usual slips. */
export function slipInJsonLine(line: string): string | undefined {
  if (/^\s*(#|\/\/)/.test(line)) return 'it is not JSON but a comment. Delete it.';
  if (/,\s*\}\s*$|\},\s*$/.test(line)) return 'it has a comma too many at its end. Delete that.';
  if (/"\s*:\s*-?Infinity\s*[,}]/.test(line)) return 'it has Infinity, which JSON does not allow. Write null.';
  return undefined;
}
