// The browser's storage, which may be blocked or full. The console then works, and remembers nothing.

function area(name) {
  const attempt = (use) => {
    try {
      return use(window[name]);
    } catch {
      return null;
    }
  };
  return {
    get: (key) => attempt((store) => JSON.parse(store.getItem(key))),
    set: (key, value) => attempt((store) => store.setItem(key, JSON.stringify(value))),
    clear: () => attempt((store) => store.clear()),
  };
}

/** Lasts as long as the tab and the login: the token, drafts and history. */
export const tab = area('sessionStorage');

/** Outlasts them, and so holds only preferences. */
export const device = area('localStorage');
