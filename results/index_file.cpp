#include "results/index_file.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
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
#include "results/schema.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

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

namespace {

Path index_file(const Path& root) {
  Path own = job::database_file(root);
  const bool is_writable =
      ::access(root.c_str(), W_OK) == 0 && (::access(own.c_str(), W_OK) == 0 || errno == ENOENT);
  if (is_writable && !is_on_network(root)) return own;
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

Index open_with_schema(const std::string& file) {
  auto db = std::make_shared<SQLite::Database>(
      file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX);
  sqlite3_busy_handler(db->getHandle(), wait_for_other_command, nullptr);
  // The files still have whatever a power cut loses. The cache is small because a query reads most
  // pages once, and new memory for each costs more than the reading.
  db->exec("PRAGMA synchronous = OFF; PRAGMA cache_size = 256");
  const auto version = [&] { return db->execAndGet("PRAGMA user_version").getInt(); };
  if (version() == schema_version) return db;
  SQLite::Transaction transaction(*db, SQLite::TransactionBehavior::IMMEDIATE);
  if (version() == 0) db->exec(schema_sql());
  if (version() != schema_version) throw_damaged("it is of another version");
  transaction.commit();
  return db;
}

bool is_intact(SQLite::Database& db) {
  constexpr const char* schema = "SELECT group_concat(sql) FROM sqlite_schema";
  const Index fresh = index_in_memory();
  return db.execAndGet(schema).getString() == fresh->execAndGet(schema).getString() &&
         db.execAndGet("PRAGMA integrity_check(1)").getString() == "ok";
}

}  // namespace

Index index_in_memory() { return open_with_schema(":memory:"); }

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

std::string IndexProbe::answer(const char* sql) const { return db->execAndGet(sql).getString(); }

}  // namespace xrun::results
