#include "results/index_file.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/host.hpp"
#include "base/terminal.hpp"
#include "results/run.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {
namespace {

// An index of another version is rebuilt. Raise this after any change to the tables or run fields.
constexpr int schema_version = 11;

// The tables are private, and docs/results.md promises the views. value_rows.hpp explains the three
// tables of keys and values.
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
    revision INTEGER, settled INTEGER, stamp TEXT, cursor BLOB, {fields},
    UNIQUE (sweep_number, [index])
  );
  CREATE INDEX run_ids ON run_rows (id);
  CREATE INDEX run_parents ON run_rows (parent) WHERE parent != '';
  CREATE INDEX sweep_names ON run_rows (sweep_name, sweep) WHERE sweep_name != '';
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
    SELECT {run}, id, sweep, [index] AS idx, status, launcher, dir,
           iif(status = 'unknown', NULL, attempts) AS attempts,
           exit_code, started, ended, ended - started AS duration, ranks ->> '$[0].host' AS host,
           nullif([commit], '') AS git_commit, failure ->> 'reason' AS failure,
           nullif(note, '') AS note, overrides, config, nullif(sweep_name, '') AS sweep_name,
           nullif(parent, '') AS parent
    FROM run_rows;
  CREATE VIEW params AS
    SELECT {run}, replace(substr(fullkey, 3), '"', '') AS key, value
    FROM run_rows, json_tree(config)
    WHERE fullkey LIKE '$.%' AND fullkey || '.' NOT LIKE '%].%'  -- not within a list
      AND (type != 'object' OR value = '{{}}');
  CREATE VIEW metrics AS
    SELECT {run}, value ->> 0 AS key,
           (value ->> 1) + 0 AS last, (value ->> 2) + 0 AS min, (value ->> 3) + 0 AS max,
           value ->> 4 AS last_step, value ->> 5 AS min_step, value ->> 6 AS max_step,
           value ->> 7 AS repeats
    FROM run_rows, json_each(summaries);
  CREATE VIEW tags AS SELECT {run}, value AS tag FROM run_rows, json_each(run_rows.tags);
  PRAGMA user_version = {version};
)";

std::string schema_sql() {
  using namespace fmt::literals;
  return fmt::format(schema, "fields"_a = field_columns(true),
                     "run"_a = "sweep || '/' || [index] AS run", "version"_a = schema_version);
}

Path index_file(const Path& root) {
  Path own = job::database_file(root);
  const bool is_writable =
      ::access(root.c_str(), W_OK) == 0 && (::access(own.c_str(), W_OK) == 0 || errno == ENOENT);
  if (is_writable && !is_on_network(root) && has_locks(root)) return own;
  return private_local_dir() / ("index-" + digest(root.string()) + ".db");
}

// The wait is long, since the other command may be indexing a large root. Returns 0 to give up.
int wait_for_other_command(void* /*unused*/, int tries) {
  constexpr int tries_a_second = 200;
  if (tries == 5 * tries_a_second) {
    tell("waiting for another xrun command that holds the run database. Is one suspended?");
  }
  ::usleep(1'000'000 / tries_a_second);
  return tries < 600 * tries_a_second ? 1 : 0;
}

Index open_index(const std::string& file, int flags) {
  auto db = std::make_shared<SQLite::Database>(file, flags | SQLite::OPEN_NOMUTEX);
  sqlite3_busy_handler(db->getHandle(), wait_for_other_command, nullptr);
  // The files still have whatever a power cut loses. The cache is small because a query reads most
  // pages once, and new memory for each costs more than the reading.
  db->exec("PRAGMA synchronous = OFF; PRAGMA cache_size = 256");
  return db;
}

Index open_with_schema(const std::string& file) {
  Index db = open_index(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  const auto version = [&] { return db->execAndGet("PRAGMA user_version").getInt(); };
  if (version() == schema_version) return db;
  SQLite::Transaction transaction(*db, SQLite::TransactionBehavior::IMMEDIATE);
  if (version() == 0) db->exec(schema_sql());
  if (version() != schema_version) throw_damaged("it is of another version");
  transaction.commit();
  return db;
}

bool is_intact(SQLite::Database& db) {
  constexpr const char* tables = "SELECT group_concat(sql) FROM sqlite_schema";
  const Index fresh = index_in_memory();
  return db.execAndGet(tables).getString() == fresh->execAndGet(tables).getString() &&
         db.execAndGet("PRAGMA integrity_check(1)").getString() == "ok";
}

}  // namespace

bool is_on_network(const Path& root) {
  constexpr auto kinds = std::to_array<std::uint32_t>({
      NFS_SUPER_MAGIC,
      V9FS_MAGIC,
      AFS_SUPER_MAGIC,
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // Ceph
      0xAAD7AAEA,  // PanFS
      0x18031977,  // Weka
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x65735546,  // FUSE, such as sshfs
  });
  struct statfs system{};
  return ::statfs(root.c_str(), &system) == 0 &&
         std::ranges::find(kinds, static_cast<std::uint32_t>(system.f_type)) != kinds.end();
}

Index index_in_memory() { return open_with_schema(":memory:"); }

// Connections of one process share a read lock, so a waiting writer cannot come between the two.
Index second_reader(const SQLite::Database& db) {
  return open_index(db.getFilename(), SQLite::OPEN_READONLY);
}

Index connect_to_index(const Path& root) {
  std::error_code no_root;
  return std::filesystem::is_directory(root, no_root) ? open_with_schema(index_file(root))
                                                      : index_in_memory();
}

Index connect_to_repaired_index(const Path& root) {
  if (!std::filesystem::is_directory(root)) return index_in_memory();
  const Path file = index_file(root);
  // Of the commands that find the same damage, only the first may remove the file.
  const Fd folder = open_file(file.parent_path(), O_RDONLY | O_DIRECTORY);
  ::flock(folder.get(), LOCK_EX);
  try {
    if (Index db = open_with_schema(file); is_intact(*db)) return db;
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() == SQLITE_BUSY) throw;
  }
  ::unlink((file.string() + "-journal").c_str());
  ::unlink(file.c_str());
  return open_with_schema(file);
}

void check_not_replaced(SQLite::Database& db) {
  int has_moved = 0;
  sqlite3_file_control(db.getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) throw_damaged("it was deleted or replaced");
}

void throw_damaged(const char* what) { throw SQLite::Exception(what, SQLITE_CORRUPT); }

}  // namespace xrun::results
