// Line icons on a grid of 16. Each stands beside words, so screen readers skip it.
import { s } from '../lib/dom.js';

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const disc = ring(8, 8, 6.25);

const PATHS = {
  map: `${ring(8, 3.5, 2)}${ring(3, 12, 2)}${ring(13, 12, 2)}M7 5.3 4 10.2M9 5.3l3 4.9M5 12h6`,
  home: 'M2.5 7.25 8 2.25l5.5 5v6.25h-11z',
  query: 'M2.5 4l4 4-4 4M8.5 12.5h5',
  stream: 'M1.5 8.5h2.5l2-5.5 3.5 10 2-4.5h3',
  jobs: 'M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3',
  audit: 'M8 1.75 13.25 3.5v4.25c0 3-2.25 5.25-5.25 6.5-3-1.25-5.25-3.5-5.25-6.5V3.5zM5.75 8l1.5 1.5 3-3',
  table: 'M2.25 3h11.5v10H2.25zM2.25 6.5h11.5M6.25 6.5V13',
  join: `${ring(5.75, 8, 4)}${ring(10.25, 8, 4)}`,
  chart: 'M2.5 2.5v11h11M6 11V8M9 11V4.5M12 11V6.5',
  play: 'M4.5 2.75v10.5L13 8z',
  stop: 'M4 4h8v8H4z',
  history: `${disc}M8 4.75V8l2.25 1.5`,
  download: 'M8 2.25v8M4.75 7.25 8 10.5l3.25-3.25M2.75 13.5h10.5',
  lock: 'M3.5 7.25h9v6.5h-9zM5.5 7.25V4.75a2.5 2.5 0 0 1 5 0v2.5',
  ban: `${disc}M3.6 3.6l8.8 8.8`,
  warning: 'M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01',
  error: `${disc}M5.75 5.75l4.5 4.5M10.25 5.75l-4.5 4.5`,
  info: `${disc}M8 7.5V11M8 5v.01`,
  check: `${disc}M5.25 8.25l2 2 3.5-4`,
  busy: 'M8 1.75A6.25 6.25 0 1 1 1.75 8',
  left: 'M10 3.5 5.5 8l4.5 4.5',
  right: 'M6 3.5 10.5 8 6 12.5',
  arrow: 'M2.5 8h11M9.5 4l4 4-4 4',
  panel: 'M2 3h12v10H2zM9.5 3v10',
  system: 'M2 3h12v8H2zM5.5 13.75h5M8 11v2.75',
  light: `${ring(8, 8, 2.75)}M8 1.25v1.25M8 13.5v1.25M1.25 8H2.5M13.5 8h1.25M3.2 3.2l.9.9M11.9 11.9l.9.9M3.2 12.8l.9-.9M11.9 4.1l.9-.9`,
  dark: 'M13.5 9.75A6 6 0 1 1 6.25 2.5a5.5 5.5 0 0 0 7.25 7.25z',
  leave: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
};

export const icon = (name) => s('svg.icon', { class: `icon-${name}`, viewBox: '0 0 16 16', 'aria-hidden': true }, s('path', { d: PATHS[name] }));
