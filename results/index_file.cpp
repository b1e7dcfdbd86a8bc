#include "results/index_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/host.hpp"
#include "results/schema.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {
namespace {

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

Path index_file(const Path& root) {
  Path own = job::database_file(root);
  const bool is_writable =
      ::access(root.c_str(), W_OK) == 0 && (::access(own.c_str(), W_OK) == 0 || errno == ENOENT);
  if (is_writable && !is_on_network(root)) return own;
  return private_local_dir() / ("index-" + digest(root.string()) + ".db");
}

Index open_with_schema(const std::string& file) {
  auto db = std::make_unique<sqlite::Connection>(file);
  // What a power cut loses is in the files. A query reads most pages once, and new memory for each
  // costs more than the reading.
  db->run("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; PRAGMA cache_size = 12");
  const auto version = [&] { return std::stoi(db->answer("PRAGMA user_version")); };
  if (version() == schema_version) return db;
  sqlite::Transaction transaction(*db, sqlite::Transaction::Purpose::writing);
  if (version() == 0) db->run(schema_sql());
  if (version() != schema_version) sqlite::throw_damaged("it is of another version");
  transaction.commit();
  return db;
}

bool is_intact(sqlite::Connection& db) {
  constexpr const char* schema = "SELECT group_concat(sql) FROM sqlite_schema";
  return db.answer(schema) == index_in_memory()->answer(schema) &&
         db.answer("PRAGMA integrity_check(1)") == "ok";
}

}  // namespace

Index index_in_memory() { return open_with_schema(":memory:"); }

Index open_index(const Path& root) {
  std::error_code no_root;
  return std::filesystem::is_directory(root, no_root) ? open_with_schema(index_file(root))
                                                      : index_in_memory();
}

Index open_repaired_index(const Path& root) {
  if (!std::filesystem::is_directory(root)) return index_in_memory();
  const Path file = index_file(root);
  // Of the commands that find the same damage, only the first may remove the file.
  const Fd folder = open_file(file.parent_path(), O_RDONLY | O_DIRECTORY);
  ::flock(folder.get(), LOCK_EX);
  try {
    if (Index db = open_with_schema(file); is_intact(*db)) return db;
  } catch (const sqlite::Failure& error) {
    if (error.code() == SQLITE_BUSY) throw;
  }
  ::unlink((file.string() + "-journal").c_str());
  ::unlink(file.c_str());
  return open_with_schema(file);
}

}  // namespace xrun::results
