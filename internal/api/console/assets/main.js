// Decides between the login and the console.
import { Problem, signIn, whenRevoked } from './lib/api.js';
import { tab } from './lib/storage.js';
import { showLogin } from './views/login.js';
import { showShell } from './views/shell.js';

/** Takes #token=… out of the address. A browser never sends that part to the node. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token !== null) history.replaceState(null, '', location.pathname);
  return token;
}

/** Loading the page afresh is the sure way to forget all that a token has seen. */
function restart(kept) {
  tab.clear();
  for (const [key, value] of Object.entries(kept)) tab.set(key, value);
  location.reload();
}

async function enter(token) {
  const session = await signIn(token);
  if (token !== tab.get('token')) tab.clear();
  tab.set('token', token);
  whenRevoked(() => restart({ revoked: true }));
  showShell(session, () => restart({}));
}

async function start() {
  const token = takeToken() ?? tab.get('token');
  let problem = tab.get('revoked') && new Problem({ kind: 'refused', cause: 'the token was revoked', remedy: 'Sign in with another.' });
  try {
    if (token) return await enter(token);
  } catch (error) {
    problem = Problem.from(error);
  }
  // A node that is away for a moment must not cost the drafts.
  if (problem?.kind !== 'offline') tab.clear();
  showLogin(enter, problem);
}

// An address that is pasted into an open console changes only the fragment.
addEventListener('hashchange', () => {
  const token = takeToken();
  if (token) restart({ token });
});
// In an older browser the page's first words stay, and say so.
if (Map.groupBy && CSS.supports('color', 'light-dark(red, red)')) start();
