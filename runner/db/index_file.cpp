#include "runner/db/index_file.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "job/layout.hpp"
#include "launchers/system/host.hpp"
#include "runner/db/schema.hpp"

namespace xrun::runner {
namespace {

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

Index open_with_schema(const std::string& file) {
  constexpr int patience_ms = 600'000;  // another command may be reading a large root
  auto db = std::make_unique<SQLite::Database>(
      file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX, patience_ms);
  // What a power cut loses is in the files.
  db->exec("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON");
  const auto version = [&] { return db->execAndGet("PRAGMA user_version").getInt(); };
  if (version() == 0) {
    SQLite::Transaction transaction(*db, SQLite::TransactionBehavior::IMMEDIATE);
    if (version() == 0) db->exec(schema_sql());
    transaction.commit();
  }
  if (version() != schema_version) throw_damaged("it is of another version");
  return db;
}

std::string first_answer(SQLite::Database& db, const char* sql) {
  return db.execAndGet(sql).getString();
}

bool is_intact(SQLite::Database& db) {
  constexpr const char* schema = "SELECT group_concat(sql) FROM sqlite_schema";
  return first_answer(db, schema) == first_answer(*index_in_memory(), schema) &&
         first_answer(db, "PRAGMA integrity_check(1)") == "ok";
}

}  // namespace

Index index_in_memory() { return open_with_schema(":memory:"); }

Index open_index(const job::Path& root) {
  std::error_code no_root;
  return std::filesystem::is_directory(root, no_root) ? open_with_schema(index_file(root))
                                                      : index_in_memory();
}

Index open_repaired_index(const job::Path& root) {
  if (!std::filesystem::is_directory(root)) return index_in_memory();
  const job::Path file = index_file(root);
  // Of the commands that find the same damage, only the first may remove the file.
  const job::Fd folder = job::open_file(file.parent_path(), O_RDONLY | O_DIRECTORY);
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

void throw_if_replaced(SQLite::Database& db) {
  int has_moved = 0;
  sqlite3_file_control(db.getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) throw SQLite::Exception("it was deleted or replaced", SQLITE_READONLY);
}

void throw_damaged(const char* what) { throw SQLite::Exception(what, SQLITE_CORRUPT); }

}  // namespace xrun::runner
