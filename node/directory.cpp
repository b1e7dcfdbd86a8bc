#include "node/directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::node {
namespace {

// A rank 0 that was killed while it wrote job.json leaves only that file's partial copy.
bool holds_nothing(const job::JobDir& dir) {
  for (const auto& entry : std::filesystem::directory_iterator(dir.path)) {
    if (!entry.path().filename().string().starts_with(".job.json.")) return false;
  }
  return true;
}

}  // namespace

void claim_directory(const job::JobSpec& spec) {
  const job::JobDir dir{spec.dir};
  std::error_code told_below;
  std::filesystem::create_directories(dir.path.parent_path(), told_below);  // on a new volume
  if (::mkdir(dir.path.c_str(), 0777) != 0) {
    if (errno != EEXIST) throw_system_error("make the job's directory " + spec.dir);
    if (!sees_directory(spec) && !holds_nothing(dir)) {
      throw Error(
          fmt::format("{} holds files that are not run {}'s; move them away", spec.dir, spec.id));
    }
  }
  const config::Value overrides(config::Value::List(spec.overrides.begin(), spec.overrides.end()));
  for (const auto& [file, content] :
       {std::pair(dir.manifest(), job::serialize(spec)), std::pair(dir.config(), spec.config),
        std::pair(dir.overrides(), config::to_yaml(overrides))}) {
    if (!std::filesystem::exists(file)) write_atomically(file, content);
  }
  std::filesystem::create_directory(dir.logs());
}

bool sees_directory(const job::JobSpec& spec) {
  const job::JobDir dir{spec.dir};
  // Opening the parent makes an NFS client forget that the directory was missing.
  const Fd parent(::open(dir.path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  try {
    return job::read_spec(dir.manifest()).id == spec.id;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace xrun::node
