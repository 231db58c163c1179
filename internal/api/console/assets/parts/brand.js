// What both the login and the console show: the name, and the switch of theme.
import { h, patch } from '../lib/dom.js';
import { device } from '../lib/storage.js';
import { icon } from './icons.js';

export const brand = () => h('span.brand', h('img', { src: 'console/icon.svg', alt: '', width: 26, height: 26 }), 'edged');

export function themeSwitch() {
  const root = document.documentElement.dataset;
  const element = h('button.button.bare.theme', { type: 'button', onclick: () => [choose(following()), device.set('theme', root.theme)] });

  /** The theme that the system does not have comes first, so that the first press shows. */
  function following() {
    const order = matchMedia('(prefers-color-scheme: dark)').matches ? ['system', 'light', 'dark'] : ['system', 'dark', 'light'];
    return order[(order.indexOf(root.theme) + 1) % order.length];
  }

  function choose(theme) {
    root.theme = theme;
    element.ariaLabel = element.title = `Change the theme, which is now ${theme === 'system' ? 'the system’s' : theme}`;
    patch(element, icon(theme));
  }

  choose(root.theme ?? 'system');
  return element;
}
