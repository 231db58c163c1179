// As much of SQL's text as the editor needs. Only the node parses it.

const KEYWORDS = new Set(`all and anti any array as asc asof between both by case cast check collate column constraint create cross cube default
  desc describe distinct do dstream else end except exclude exists false fetch filter for foreign from full group grouping having ilike in inner
  intersect interval into is istream join lateral leading left like limit natural not null nulls offset on only or order outer over partition
  percent pivot positional primary qualify range recursive references replace right rollup rows rstream sample select semi session show slide some
  table then to trailing true try_cast unbounded union unique unpivot using values when where window with zone`.split(/\s+/));

const TOKEN = new RegExp([
  /(?<comment>--[^\n]*|\/\*[^]*?(?:\*\/|$))/,
  /(?<string>'[^']*'?)/,
  /(?<name>"[^"]*"?)/,
  /(?<number>\d[\d_]*\.?\d*(?:e[-+]?\d+)?)/,
  /(?<word>[\p{L}_][\p{L}\p{N}_$]*)/u,
  /(?<plain>\s+|[^])/,
].map((part) => part.source).join('|'), 'giu');

/** Cuts text into { kind, text, at }, which together are all of it. */
export function tokensOf(sql) {
  return [...sql.matchAll(TOKEN)].map(({ 0: text, index: at, groups }) => {
    let kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    if (kind === 'word' && KEYWORDS.has(text.toLowerCase())) kind = 'keyword';
    else if (kind === 'word' && sql[at + text.length] === '(') kind = 'call';
    return { kind, text, at };
  });
}

// DuckDB keeps these from being names too, though they are too rare to be worth a colour.
const RESERVED = new Set(`analyse analyze asymmetric at authorization binary collation concurrently deferrable freeze glob initially isnull lambda
  notnull overlaps pivot_longer pivot_wider placing returning similar summarize symmetric tablesample unpack variadic verbose`.split(/\s+/));

/** Writes a name so that SQL reads it as that name. */
export const quoted = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) && !KEYWORDS.has(name) && !RESERVED.has(name) ? name : `"${name.replaceAll('"', '""')}"`);

/** Returns the index in sql of the line and column with which a cause begins, or -1. The node counts columns in code points. */
export function errorIndex(cause, sql) {
  const [, line, column] = /^line (\d+), column (\d+):/.exec(cause) ?? [];
  const lines = sql.split('\n');
  if (!line || line > lines.length) return -1;
  return [...lines.slice(0, line - 1), [...lines[line - 1]].slice(0, column - 1).join('')].join('\n').length;
}

export const isNumeric = (type) => /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BIGNUM|DECIMAL(\([\d, ]+\))?)$/.test(type);
export const isTemporal = (type) => /^(DATE|TIMESTAMP[A-Z_ ]*)$/.test(type);

const average = ({ name }) => `round(avg(${quoted(name)}), 2) AS ${quoted(name)}`;

export const sampleQuery = (table) => `SELECT *\nFROM ${quoted(table.name)}\nLIMIT 100`;

/** Returns { tables, sql } for the first two tables that share a column's name, or null. */
export function sampleJoin(tables) {
  const has = (table, name) => table.columns.some((column) => column.name === name);
  for (const [i, left] of tables.entries()) {
    for (const right of tables.slice(i + 1)) {
      const key = left.columns.find(({ name }) => has(right, name));
      if (!key) continue;
      const own = [...left.columns, ...right.columns].filter(({ name }) => !has(left, name) || !has(right, name));
      const group = own.find(({ type }) => type === 'VARCHAR');
      const measure = own.findLast(({ type }) => isNumeric(type));
      const items = [group && quoted(group.name), 'count(*) AS n', measure && average(measure)].filter(Boolean);
      const sql = `SELECT ${items.join(', ')}\nFROM ${quoted(left.name)} JOIN ${quoted(right.name)} USING (${quoted(key.name)})`;
      return { tables: [left, right], sql: group ? `${sql}\nGROUP BY ALL ORDER BY ALL` : sql };
    }
  }
  return null;
}

export function sampleWatch(stream) {
  const measure = stream.columns.findLast((column) => isNumeric(column.type));
  const value = measure ? average(measure) : 'count(*) AS events';
  return `SELECT window_end, _node, ${value}\nFROM ${quoted(stream.name)} [RANGE 1 SECOND SLIDE 1 SECOND]\nGROUP BY ALL`;
}
