#include "runner/db/schema.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/error.hpp"
#include "job/layout.hpp"
#include "launchers/system/host.hpp"

namespace xrun::runner {
namespace {

constexpr int schema_version = 1;
constexpr const char* schema = R"(
  CREATE TABLE sweep_rows (
    name TEXT PRIMARY KEY, created REAL, user TEXT,
    events_size INTEGER,  -- of its events.jsonl, when it was last read
    unfinished INTEGER    -- jobs that no driver has seen end
  );
  CREATE TABLE run_rows (
    id TEXT, sweep TEXT REFERENCES sweep_rows ON DELETE CASCADE, idx INTEGER,
    launcher TEXT, overrides TEXT, swept TEXT, config TEXT, fingerprint TEXT,
    dir TEXT,  -- relative to the root
    status TEXT, attempts INTEGER, exit_code INTEGER, failure TEXT, ranks TEXT,
    started REAL, ended REAL, metrics TEXT,
    metrics_cursor TEXT,
    final_revision INTEGER,  -- how many driver events it had, once the last of them ended it
    PRIMARY KEY (sweep, idx)
  );
  CREATE INDEX run_ids ON run_rows (id);
)";

bool is_on_network(const job::Path& root) {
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

job::Path index_file(const job::Path& root) {
  job::Path own = job::database_file(root);
  const bool is_writable =
      ::access(root.c_str(), W_OK) == 0 && (::access(own.c_str(), W_OK) == 0 || errno == ENOENT);
  if (is_writable && !is_on_network(root)) return own;
  return launchers::private_local_dir() / ("index-" + job::digest(root.string()) + ".db");
}

// Null if the file holds another version.
std::unique_ptr<SQLite::Database> open_current(const std::string& file) {
  constexpr int patience_ms = 600'000;
  auto db = std::make_unique<SQLite::Database>(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                               patience_ms);
  db->exec("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON");
  const auto version = [&] { return db->execAndGet("PRAGMA user_version").getInt(); };
  if (version() == 0) {
    SQLite::Transaction transaction(*db, SQLite::TransactionBehavior::IMMEDIATE);
    if (version() == 0)
      db->exec(fmt::format("{} PRAGMA user_version = {}", schema, schema_version));
    transaction.commit();
  }
  return version() == schema_version ? std::move(db) : nullptr;
}

}  // namespace

std::unique_ptr<SQLite::Database> open_index(const job::Path& root) {
  if (!std::filesystem::is_directory(root)) return open_current(":memory:");
  const job::Path file = index_file(root);
  try {
    if (auto db = open_current(file)) return db;
  } catch (const SQLite::Exception& error) {
    const bool is_damaged =
        error.getErrorCode() == SQLITE_NOTADB || error.getErrorCode() == SQLITE_CORRUPT;
    if (!is_damaged) throw Error(fmt::format("cannot open {}: {}", file.string(), error.what()));
  }
  std::filesystem::remove(file);
  return open_current(file);
}

}  // namespace xrun::runner
