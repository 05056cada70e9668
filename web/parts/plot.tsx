import {
  Chart,
  Legend,
  LinearScale,
  LineElement,
  LogarithmicScale,
  PointElement,
  ScatterController,
  Tooltip,
} from 'chart.js';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

Chart.register(ScatterController, LineElement, PointElement, LinearScale, LogarithmicScale, Legend, Tooltip);

export interface Series {
  name: string;
  points: { x: number; y: number; label?: string }[];
  /** A custom property of the style sheet. */
  color: 'accent' | 'good' | 'bad' | 'muted';
  look?: 'line' | 'dots' | 'limit';
}

interface PlotProps {
  label: string;
  x: string;
  y: string;
  series: Series[];
  /** Whether the vertical axis starts at zero. */
  fromZero?: boolean;
}

const dark = matchMedia('(prefers-color-scheme: dark)');

export function Plot(props: PlotProps): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    let chart = draw(canvas.current!, props);
    const redraw = (): void => {
      chart.destroy();
      chart = draw(canvas.current!, props);
    };
    dark.addEventListener('change', redraw);
    return () => {
      dark.removeEventListener('change', redraw);
      chart.destroy();
    };
  }, [JSON.stringify(props)]);
  return (
    <div class="plot">
      <canvas ref={canvas} role="img" aria-label={props.label} />
    </div>
  );
}

function draw(canvas: HTMLCanvasElement, { x, y, series, fromZero = true }: PlotProps): Chart<'scatter'> {
  const style = getComputedStyle(canvas);
  const colorOf = (name: string): string => style.getPropertyValue(`--${name}`);
  const color = colorOf('muted');
  const grid = { color: colorOf('line') };
  const isWhole = series.every(({ points }) => points.every((point) => Number.isInteger(point.x)));
  const axis = (text: string): object => ({ title: { display: true, text, color }, ticks: { color }, grid });
  const datasets = series.map(({ name, points, look = 'line', ...own }) => ({
    label: name,
    data: points,
    borderColor: colorOf(own.color),
    backgroundColor: colorOf(own.color),
    showLine: look !== 'dots',
    borderWidth: 2,
    borderDash: look === 'limit' ? [6, 4] : [],
    clip: 8,
    pointRadius: look === 'limit' ? 0 : 4,
  }));
  const highest = (isLimit: boolean): number =>
    Math.max(
      ...series.flatMap(({ look, points }) => ((look === 'limit') === isLimit ? points.map((point) => point.y) : [])),
    );
  // A limit far above the figures would flatten them.
  const scale =
    highest(true) > 8 * highest(false)
      ? ({ ...axis(`${y}, log scale`), type: 'logarithmic', ticks: { color, maxTicksLimit: 6 } } as const)
      : { ...axis(y), beginAtZero: fromZero, grace: '5%' };
  return new Chart(canvas, {
    type: 'scatter',
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      scales: {
        x: { ...axis(x), ticks: { color, ...(isWhole && { precision: 0 }) } },
        y: scale,
      },
      plugins: {
        legend: { display: series.length > 1, labels: { color, boxWidth: 6, boxHeight: 6, usePointStyle: true } },
        tooltip: {
          callbacks: { title: (items) => items.map(({ raw }) => (raw as Series['points'][number]).label ?? '') },
        },
      },
    },
  });
}

/** A level line under all of `points`. */
export function limitOver(points: Series['points'], name: string, y: number): Series {
  const xs = points.map((point) => point.x);
  const first = Math.min(...xs);
  const last = Math.max(...xs);
  return { name, color: 'bad', look: 'limit', points: [first, Math.max(last, first + 1)].map((x) => ({ x, y })) };
}
