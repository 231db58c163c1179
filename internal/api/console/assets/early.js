// Runs before the first paint, so that a chosen theme does not flash.
try {
  document.documentElement.dataset.theme = JSON.parse(localStorage.getItem('theme')) ?? 'system';
} catch {
  // Storage is blocked, and the page follows the system.
}
