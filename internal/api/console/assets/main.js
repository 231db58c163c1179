// Decides between the login and the console.
import { Problem, signIn, whenRevoked } from './lib/api.js';
import { tab } from './lib/storage.js';
import { showLogin } from './views/login.js';
import { showShell } from './views/shell.js';

/** Takes #token=…&sql=… out of the address. The SQL is put in the editor, and never run unasked. */
function takeFragment() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has('token')) return null;
  history.replaceState(null, '', location.pathname + (fields.has('sql') ? '#/query' : ''));
  return { token: fields.get('token'), sql: fields.get('sql') };
}

/** Loading the page afresh is the sure way to forget all that a token has seen. */
function restart(kept) {
  tab.clear();
  for (const [key, value] of Object.entries(kept)) tab.set(key, value);
  location.reload();
}

async function enter(token, sql) {
  const session = await signIn(token);
  if (token !== tab.get('token')) tab.clear();
  tab.set('token', token);
  if (sql) tab.set('query.draft', sql);
  whenRevoked(() => restart({ revoked: true }));
  showShell(session, () => restart({}));
}

async function start() {
  const { token, sql } = takeFragment() ?? { token: tab.get('token') };
  let problem = tab.get('revoked') && new Problem({ kind: 'refused', cause: 'the token was revoked', remedy: 'Sign in with another.' });
  try {
    if (token) return await enter(token, sql);
  } catch (error) {
    problem = Problem.from(error);
  }
  tab.clear();
  showLogin(enter, problem);
}

// An address that is pasted into an open console changes only the fragment.
addEventListener('hashchange', () => {
  const given = takeFragment();
  if (given) restart({ token: given.token, 'query.draft': given.sql });
});
start();
