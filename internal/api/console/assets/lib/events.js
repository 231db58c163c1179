// Server-sent events, as the node writes them. EventSource cannot send a header.

/** Splits text into its whole events and the unfinished rest. */
export function eventsOf(text) {
  const blocks = text.split('\n\n');
  const rest = blocks.pop();
  const events = blocks.map((block) => {
    const field = (name) => block.split('\n').find((line) => line.startsWith(name))?.slice(name.length);
    return { name: field('event: '), data: field('data: ') };
  });
  return { events: events.filter((event) => event.data !== undefined), rest };
}
