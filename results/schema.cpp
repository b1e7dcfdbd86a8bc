#include "results/schema.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "results/run_fields.hpp"

namespace xrun::results {
namespace {

// value_rows.hpp explains the three tables of keys and values.
constexpr const char* schema = R"(
  CREATE TABLE sweep_rows (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, created REAL NOT NULL,
    user TEXT, host TEXT, command TEXT,
    runs INTEGER, live INTEGER, succeeded INTEGER, failed INTEGER,
    unfinished INTEGER,  -- jobs that no driver has seen end
    stamp TEXT           -- empty if the sweep must be read again even if it seems unchanged
  );
  CREATE UNIQUE INDEX newest_sweeps ON sweep_rows (created DESC, name DESC);
  CREATE TABLE run_rows (
    number INTEGER PRIMARY KEY, sweep_number INTEGER,
    revision INTEGER, settled INTEGER, stamp TEXT, cursor TEXT, {fields},
    UNIQUE (sweep_number, [index])
  );
  CREATE INDEX run_ids ON run_rows (id);
  CREATE TABLE key_rows (number INTEGER PRIMARY KEY, kind INTEGER, name TEXT, UNIQUE (kind, name));
  CREATE TABLE default_rows (
    sweep INTEGER, key INTEGER, base_id INTEGER, value, spelling TEXT, PRIMARY KEY (sweep, key)
  ) WITHOUT ROWID;
  CREATE INDEX key_sweeps ON default_rows (key);
  CREATE TABLE value_rows (id INTEGER PRIMARY KEY, value, spelling TEXT);

  CREATE TRIGGER run_deleted AFTER DELETE ON run_rows BEGIN
    DELETE FROM value_rows WHERE id IN
      (SELECT base_id + old.number FROM default_rows WHERE sweep = old.sweep_number);
  END;
  CREATE TRIGGER sweep_deleted AFTER DELETE ON sweep_rows BEGIN
    DELETE FROM run_rows WHERE sweep_number = old.number;
    DELETE FROM default_rows WHERE sweep = old.number;
  END;
  CREATE TRIGGER default_deleted AFTER DELETE ON default_rows BEGIN
    DELETE FROM key_rows
    WHERE number = old.key AND NOT EXISTS (SELECT 1 FROM default_rows WHERE key = old.key);
  END;

  CREATE VIEW sweeps AS SELECT name AS sweep, created, user, host, command, runs FROM sweep_rows;
  CREATE VIEW runs AS
    SELECT {run}, id, sweep, [index] AS idx, status, launcher, dir, attempts,
           exit_code, started, ended, ended - started AS duration, ranks ->> '$[0].host' AS host,
           nullif([commit], '') AS git_commit, failure ->> 'reason' AS failure,
           nullif(note, '') AS note, overrides, config
    FROM run_rows;
  CREATE VIEW params AS
    SELECT {run}, replace(substr(fullkey, 3), '"', '') AS key, value
    FROM run_rows, json_tree(config)
    WHERE fullkey LIKE '$.%' AND fullkey || '.' NOT LIKE '%].%'  -- not within a list
      AND (type != 'object' OR value = '{{}}');
  CREATE VIEW metrics AS
    SELECT {run}, key,
           (value ->> 0) + 0 AS last, (value ->> 1) + 0 AS min, (value ->> 2) + 0 AS max,
           value ->> 3 AS last_step, value ->> 4 AS min_step, value ->> 5 AS max_step
    FROM run_rows, json_each(summaries);
  CREATE VIEW tags AS SELECT {run}, value AS tag FROM run_rows, json_each(run_rows.tags);
  PRAGMA user_version = {version};
)";

}  // namespace

std::string schema_sql() {
  using namespace fmt::literals;
  return fmt::format(schema, "fields"_a = field_columns(true),
                     "run"_a = "sweep || '/' || [index] AS run", "version"_a = schema_version);
}

std::string field_columns(bool with_types) {
  std::vector<std::string> columns;
  for (const RunField& field : run_fields()) {
    if (field.storage.save == nullptr) continue;
    columns.push_back(fmt::format("[{}] {}", field.name, with_types ? field.storage.type : ""));
  }
  return join(columns, ", ");
}

}  // namespace xrun::results
