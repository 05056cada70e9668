// What the stand-in engine writes, and so what every client must receive.

export const TOKEN = ' word';
export const REPLY_TOKENS = 16;

/** A stream of this length trickles, so that it stays open. Every other reply comes at once. */
export const TRICKLED_TOKENS = 80;
export const TRICKLE_MS = 100;
