// The node's HTTP API, as in openapi.yaml.
import { eventsOf } from './events.js';

const GET_TIMEOUT = 30_000;

/** A failure with a cause and a remedy. To the node's kinds it adds offline and cancelled. */
export class Problem extends Error {
  constructor({ kind, cause, remedy = '', obstacles = [] }) {
    super(cause);
    Object.assign(this, { kind, cause, remedy, obstacles });
  }

  static from(error) {
    if (error instanceof Problem) return error;
    // A fault of the page itself must not pass for one of the network.
    reportError(error);
    return new Problem({ kind: 'failed', cause: `the console failed: ${error.message}`, remedy: 'Reload the page.' });
  }
}

const REMEDY = 'Check that the node is running and within reach, and try again.';
const offline = () => new Problem({ kind: 'offline', cause: 'the node did not answer', remedy: REMEDY });
const brokenOff = () => new Problem({ kind: 'failed', cause: 'the answer broke off before its end', remedy: REMEDY });

let token = '';
let revoked = () => {};

export function whenRevoked(handler) {
  revoked = handler;
}

/** Runs one step on the network, and words its failure. */
async function onWire(signal, step, failure = offline) {
  try {
    return await step();
  } catch {
    throw signal?.reason?.name === 'AbortError' ? new Problem({ kind: 'cancelled', cause: 'it was cancelled' }) : failure();
  }
}

async function call(method, path, { options = {}, body, signal }) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  // A browser logs each 4xx as an error of the page, which a refusal is not.
  const headers = { Authorization: `Bearer ${token}`, 'Edged-Errors': 'inline' };
  const response = await onWire(signal, () => fetch(`v1/${path}?${query}`, { method, headers, body, signal, redirect: 'error' }));
  if (!response.ok) throw offline(); // from a proxy in between
  const status = response.headers.get('Edged-Status');
  if (!status) return response;
  const { error } = await onWire(signal, () => response.json());
  if (status === '401') revoked();
  throw new Problem(error);
}

async function json(method, path, request) {
  const response = await call(method, path, request);
  return onWire(request.signal, () => response.json(), method === 'GET' ? offline : brokenOff);
}

export const get = (path, options, timeout = GET_TIMEOUT) => json('GET', path, { options, signal: AbortSignal.timeout(timeout) });

/** Returns the session, if the node takes the token. */
export async function signIn(secret) {
  if (!/^[!-~]{1,200}$/.test(secret)) {
    throw new Problem({ kind: 'refused', cause: 'that is not a token', remedy: 'Paste the one line that `edged token` prints.' });
  }
  token = secret;
  return get('session');
}

// Each of these takes a statement, which is { sql, partial }.

export const query = ({ sql, partial }, limit, signal) =>
  json('POST', 'query', { options: { format: 'grid', plan: true, limit, allow_partial: partial }, body: sql, signal });

export const explain = ({ sql, partial }, signal) => json('POST', 'explain', { options: { allow_partial: partial }, body: sql, signal });

/** Returns a whole answer as a file. One that breaks off is an error, never a shorter file. */
export async function answerFile({ sql, partial }, format, signal) {
  const response = await call('POST', 'query', { options: { format, allow_partial: partial }, body: sql, signal });
  const quoted = response.headers.get('Edged-Warning')?.match(/"(?:[^"\\]|\\.)*"/g) ?? [];
  return {
    blob: await onWire(signal, () => response.blob(), brokenOff),
    count: Number(response.headers.get('Edged-Rows')),
    warnings: quoted.map((text) => text.slice(1, -1).replace(/\\(["\\])/g, '$1')),
  };
}

/** Gives a continuous query's events to on.columns, on.group, on.row and on.warning. It ends only by throwing. */
export async function watch({ sql, partial, final }, fromStart, on, signal) {
  const options = { format: 'grid', from: fromStart && 'start', allow_partial: partial, final };
  const response = await call('POST', 'watch', { options, body: sql, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ''; ;) {
    const { done, value } = await onWire(signal, () => reader.read(), brokenOff);
    if (done) throw brokenOff();
    const { events, rest } = eventsOf(pending + value);
    pending = rest;
    for (const { name, data } of events) {
      if (name === 'error') throw new Problem(JSON.parse(data));
      on[name || 'row']?.(JSON.parse(data));
    }
  }
}

export const cancelJob = (id) => json('POST', `jobs/${encodeURIComponent(id)}/cancel`, {});
