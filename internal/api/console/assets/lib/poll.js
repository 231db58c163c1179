/** Repeats a task while it is started and the tab can be seen. No two runs overlap. interval is in ms, or a function that gives them. */
export function poll(task, interval) {
  let timer;
  let started = false;
  let busy = false;

  async function run() {
    clearTimeout(timer);
    if (!started || busy || document.hidden) return;
    busy = true;
    try {
      await task();
    } finally {
      busy = false;
      timer = setTimeout(run, typeof interval === 'function' ? interval() : interval);
    }
  }

  document.addEventListener('visibilitychange', run);
  return {
    start() {
      started = true;
      run();
    },
    stop() {
      started = false;
    },
  };
}
