#include "node/bridge.hpp"

#include "base/host.hpp"
#include "base/text.hpp"
#include "job/code/store.hpp"

namespace xrun::node {

void add_bridge(Environment& environment, const std::string& settings) {
  std::string digests;
  for (const BridgeFile& file : bridge_files()) digests += job::content_digest(file.text);
  const Path folder = private_local_dir() / ("bridge-" + digest(digests));
  for (const BridgeFile& file : bridge_files()) {
    if (size_of(folder / file.name) == file.text.size()) continue;
    std::filesystem::create_directory(folder);
    write_atomically(folder / file.name, file.text);
  }
  environment["PYTHONPATH"] = join_path(folder.native(), environment["PYTHONPATH"], ':');
  environment[bridge_variable] = settings;
}

}  // namespace xrun::node
