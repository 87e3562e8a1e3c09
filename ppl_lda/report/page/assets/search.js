// Finding the topics that use a word, or that have a name or a number.

const MOST_SUGGESTIONS = 6;

// One spelling for any letter case, for Latin and Greek accents, and for the joints of a phrase.
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[\s_]+/g, " ").trim();

let spellings = null;

// The columns that spell `text`, and other words that it may mean. A text that is no word stands for the best of those.
function lookUp(text) {
  spellings ??= data.vocabulary.map((word) => folded(bare(word)));
  const query = folded(text);
  const where = (test) => [...spellings.keys()].filter((column) => test(spellings[column], column));
  const typed = where((_, column) => bare(data.vocabulary[column]) === text || data.vocabulary[column] === text);
  const exact = typed.length ? typed : where((word) => word === query);
  const byCount = (a, b) => data.counts[b] - data.counts[a];
  const starting = where((word) => word.startsWith(query)).sort(byCount);
  const holding = where((word) => word.includes(query)).sort(byCount);
  // The vocabulary may have only a stem, a singular or another ending.
  const stem = query.slice(0, Math.max(4, query.length - 3));
  const shorter = where((word) => word.length >= Math.max(3, query.length - 4) && query.startsWith(word));
  shorter.sort((a, b) => spellings[b].length - spellings[a].length);
  const kindred = where((word) => word.startsWith(stem)).sort(byCount);
  const near = [...new Set([...exact, ...starting, ...holding, ...shorter, ...kindred])];
  const columns = exact.length ? exact : near.slice(0, 1);
  return { columns, isExact: exact.length > 0, others: near.filter((column) => !columns.includes(column)) };
}

// The `words` that the query was taken to mean, each topic's part of their tokens, and the topics that it names.
function search(text) {
  const whole = lookUp(text);
  const terms = whole.isExact || !/\s/.test(text) ? [whole] : text.split(/\s+/).map(lookUp);
  const isNamed = (k) => String(k) === text || (data.names[k] && folded(data.names[k]).includes(folded(text)));
  const named = topicNumbers.filter(isNamed);
  const columns = terms.flatMap((term) => term.columns);
  const parts = new Map();
  for (const column of columns) {
    const uses = data.uses[column];
    for (let at = 0; at < uses.length; at += 2) {
      parts.set(uses[at], (parts.get(uses[at]) ?? 0) + uses[at + 1] / 1000 / columns.length);
    }
  }
  const spelled = (own) => [...new Set(own.map((column) => bare(data.vocabulary[column])))];
  const topics = new Set([...named, ...[...parts.keys()].sort((a, b) => parts.get(b) - parts.get(a))]);
  return {
    words: spelled(columns),
    others: spelled(whole.others.slice(0, MOST_SUGGESTIONS)),
    isExact: terms.every((term) => term.isExact),
    topics: [...topics],
    parts,
    named,
  };
}

function describeSearch({ words, isExact, parts, named }, text) {
  const quoted = words.map((word) => `“${word}”`).join(" or ");
  const sentences = [];
  if (named.length) sentences.push(`${counted(named.length, "topic")} by name or number.`);
  else if (!isExact) sentences.push(`The model has no word “${text}”.`);
  if (words.length) {
    sentences.push(`${counted(parts.size, "topic")} ${parts.size === 1 ? "uses" : "use"} ${quoted}. On the right is a topic's part of all the word's tokens.`);
  } else if (!named.length) {
    sentences.push("It may be a stop word, or too rare or too common.");
  }
  return sentences.join(" ");
}

// What the search found, or null if there is none.
let found = null;

declare("search", "");
bind(byId("search"), "search");
watch(["search"], () => {
  const text = state.search.trim();
  found = folded(text) || data.vocabulary.includes(text) ? search(text) : null;
  byId("found").textContent = found ? describeSearch(found, text) : "";
  const suggestions = emptied("suggestions");
  if (found) add(suggestions, "button", { class: "chip clear", "data-word": "" }, "× Clear");
  for (const word of found?.others ?? []) add(suggestions, "button", { class: "chip", "data-word": word, dir: "auto" }, word);
});
