/** The points that no other beats on one measure and at least equals on the other, by rising `x`. */
export function frontierOf<Point extends { x: number; y: number }>(points: Point[]): Point[] {
  const frontier: Point[] = [];
  for (const point of points.toSorted((a, b) => b.x - a.x || b.y - a.y)) {
    const best = frontier.at(-1);
    if (!best || point.y > best.y || (point.y === best.y && point.x === best.x)) frontier.push(point);
  }
  return frontier.reverse();
}
