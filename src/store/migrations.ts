/** Entry N takes the schema from version N to N + 1. Released entries never change. */
export const MIGRATIONS = [
  `
  CREATE TABLE milestones (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, head TEXT NOT NULL, data TEXT NOT NULL
  );
  CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY, milestone TEXT NOT NULL, id TEXT NOT NULL, data TEXT NOT NULL, UNIQUE (milestone, id)
  );
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, startedAt INTEGER NOT NULL, endedAt INTEGER,
    options TEXT NOT NULL, control TEXT, outcome TEXT
  );
  CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, milestone TEXT NOT NULL, type TEXT NOT NULL, unitId TEXT NOT NULL,
    model TEXT NOT NULL DEFAULT '', startedAt INTEGER NOT NULL, endedAt INTEGER, outcome TEXT, reason TEXT,
    inbox TEXT NOT NULL DEFAULT '', returns TEXT NOT NULL DEFAULT '{}', activity TEXT NOT NULL DEFAULT '',
    turns INTEGER NOT NULL DEFAULT 0, activeMs REAL NOT NULL DEFAULT 0,
    input INTEGER NOT NULL DEFAULT 0, output INTEGER NOT NULL DEFAULT 0,
    cacheRead INTEGER NOT NULL DEFAULT 0, cacheWrite INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0, charge REAL NOT NULL DEFAULT 0
  );
  CREATE INDEX attempts_by_outcome ON attempts (milestone, outcome, unitId);
  CREATE TABLE routings (attempt INTEGER PRIMARY KEY, pattern TEXT NOT NULL, tier TEXT NOT NULL, rating TEXT);
  CREATE INDEX routings_by_pattern ON routings (pattern, tier);
  CREATE TABLE skill_uses (skill TEXT NOT NULL, attempt INTEGER, at INTEGER NOT NULL, UNIQUE (skill, attempt));
  CREATE TABLE questions (
    id INTEGER PRIMARY KEY, milestone TEXT NOT NULL, data TEXT NOT NULL, answer TEXT
  );
  CREATE TABLE workflows (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, data TEXT NOT NULL);
  CREATE TABLE evidence (
    tree TEXT NOT NULL, command TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (tree, command)
  );
  CREATE TABLE notes (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, at INTEGER NOT NULL, resolution TEXT
  );
  CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
  CREATE TABLE journal (
    id INTEGER PRIMARY KEY, at INTEGER NOT NULL, event TEXT NOT NULL, unitId TEXT, text TEXT
  );
  CREATE INDEX journal_by_event ON journal (event, unitId);
  CREATE TABLE memories (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL, kind TEXT NOT NULL, number INTEGER NOT NULL, key TEXT NOT NULL,
    state TEXT NOT NULL, data TEXT NOT NULL
  );
  CREATE INDEX memories_by_id ON memories (id);
  CREATE INDEX memories_by_key ON memories (key);
  CREATE INDEX memories_by_number ON memories (kind, number);
  CREATE VIRTUAL TABLE memory_words USING fts5 (words, tokenize = 'porter unicode61');
  `,
];
