import { Problem } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { problemNotice } from '../parts/notices.js';
import { brand, themeSwitch } from '../parts/brand.js';

/** Asks for a token until enter takes one. */
export function showLogin(enter, problem) {
  const input = h('input', { id: 'token', type: 'password', required: true, autocomplete: 'off', spellcheck: 'false', placeholder: 'edt_…', 'aria-describedby': 'token-help' });
  const submit = h('button.button.primary', { type: 'submit' }, 'Sign in');
  const notices = h('div.notices', problemNotice(problem));

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    patch(notices);
    try {
      await enter(input.value.trim());
    } catch (error) {
      patch(notices, problemNotice(Problem.from(error)));
      submit.disabled = false;
      input.focus();
      input.select();
    }
  }

  document.title = 'Sign in · edged';
  document.body.replaceChildren(h('main.login',
    h('form.panel', { onsubmit },
      brand(),
      h('h1', 'Sign in to this node'),
      h('p.muted', 'See the cluster, and query all its data.'),
      notices,
      h('label', { for: 'token' }, 'Token'),
      input,
      submit,
      h('p.hint', { id: 'token-help' }, 'To get one, run ', h('code', 'edged token'), ' on the node. It is kept only in this tab.')),
    themeSwitch()));
  input.focus();
}
