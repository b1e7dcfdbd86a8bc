#include "results/schema.hpp"

#include <fmt/format.h>

namespace xrun::results {
namespace {

constexpr const char* tables = R"(
  CREATE TABLE sweep_rows (
    number INTEGER PRIMARY KEY, name TEXT UNIQUE, created REAL, user TEXT, host TEXT, command TEXT,
    runs INTEGER, live INTEGER, succeeded INTEGER, failed INTEGER,
    unfinished INTEGER,  -- jobs that no driver has seen end
    stamp BLOB           -- of its files; null if it is to be looked at whatever they say
  );
  CREATE INDEX sweep_ages ON sweep_rows (created, name);
  CREATE TABLE run_rows (
    sweep INTEGER REFERENCES sweep_rows ON DELETE CASCADE, idx INTEGER, id TEXT,
    revision INTEGER, settled INTEGER, stamp TEXT, cursor TEXT,
    status TEXT, fingerprint TEXT, launcher TEXT, git_commit TEXT,
    dir TEXT,  -- relative to the root
    attempts INTEGER, exit_code INTEGER, started REAL, ended REAL, note TEXT,
    tags TEXT, overrides TEXT, swept TEXT, failure TEXT, ranks TEXT, summaries TEXT, config TEXT,
    run_values BLOB,
    PRIMARY KEY (sweep, idx)
  );
  CREATE INDEX run_ids ON run_rows (id);
  CREATE TABLE column_rows (
    key TEXT, sweep INTEGER REFERENCES sweep_rows ON DELETE CASCADE, data BLOB,
    PRIMARY KEY (key, sweep)
  ) WITHOUT ROWID;
  CREATE TABLE key_rows (key TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE INDEX sweep_columns ON column_rows (sweep);
)";

constexpr const char* views = R"(
  CREATE VIEW sweeps AS SELECT name AS sweep, created, user, host, command, runs FROM sweep_rows;
  CREATE VIEW runs AS
    SELECT {run}, id, name AS sweep, idx, status, launcher, dir, attempts, exit_code, started, ended,
           ended - started AS duration, ranks ->> '$[0].host' AS host,
           nullif(git_commit, '') AS git_commit, failure ->> 'reason' AS failure,
           nullif(note, '') AS note, overrides, config
    FROM {runs};
  CREATE VIEW params AS
    SELECT {run}, replace(substr(fullkey, 3), '"', '') AS key, value
    FROM {runs}, json_tree(config)
    WHERE fullkey LIKE '$.%' AND fullkey || '.' NOT LIKE '%].%'  -- not within a list
      AND (type != 'object' OR value = '{{}}');
  CREATE VIEW metrics AS
    SELECT {run}, key, (value ->> 0) + 0 AS last, (value ->> 1) + 0 AS min, (value ->> 2) + 0 AS max,
           value ->> 3 AS last_step, value ->> 4 AS min_step, value ->> 5 AS max_step
    FROM {runs}, json_each(summaries);
  CREATE VIEW tags AS SELECT {run}, value AS tag FROM {runs}, json_each(run_rows.tags);
)";

}  // namespace

std::string schema_sql() {
  using namespace fmt::literals;
  return tables +
         fmt::format(views, "run"_a = "name || '/' || idx AS run",
                     "runs"_a = "run_rows JOIN sweep_rows ON run_rows.sweep = number") +
         fmt::format("PRAGMA user_version = {};", schema_version);
}

}  // namespace xrun::results
