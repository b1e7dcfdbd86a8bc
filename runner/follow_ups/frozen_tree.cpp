#include "runner/follow_ups/frozen_tree.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/repository.hpp"
#include "job/code/manifest.hpp"

namespace xrun::runner {
namespace {

// docs/formats.md specifies the records.
enum class TreeRecord : char {
  folder = 'd',
  name = 'n',
  extra_folder = 'x',
  with_builtin = 'b',
  optional = 'o',
  file = 'f',
  content = 'c',
};

}  // namespace

std::string freeze_tree(const config::Tree& tree, const std::vector<std::string>& overrides,
                        const Path& runs) {
  const config::TreeFiles files = config::Composer(tree).files(overrides, runs);
  std::string text;
  if (files.empty() && !tree.with_builtin) return text;
  const auto add = [&](TreeRecord kind, const std::string& bytes = "") {
    text += fmt::format("{}{}\n{}", static_cast<char>(kind), bytes.size(), bytes);
  };
  add(TreeRecord::folder, absolute(config::locate_folder(tree.path)));
  add(TreeRecord::name, tree.name);
  for (const Path& folder : tree.extra_dirs)
    add(TreeRecord::extra_folder, absolute(config::locate_folder(folder)));
  if (tree.with_builtin) add(TreeRecord::with_builtin);
  if (tree.optional) add(TreeRecord::optional);
  for (const auto& [path, content] : files) {
    add(TreeRecord::file, path);
    if (content && !job::holds_credentials(path)) add(TreeRecord::content, *content);
  }
  return text;
}

config::Tree frozen_tree(const std::string& text, const std::string& source) {
  config::Tree tree;
  config::TreeFiles files;
  std::string file;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t end = rest.find('\n');
    const auto size =
        end == std::string_view::npos ? std::nullopt : parse_index(rest.substr(1, end - 1));
    if (!size || *size >= rest.size() - end) throw Error(source + " is damaged");
    const std::string bytes(rest.substr(end + 1, *size));
    switch (static_cast<TreeRecord>(rest.front())) {
      case TreeRecord::folder:
        tree.path = bytes;
        break;
      case TreeRecord::name:
        tree.name = bytes;
        break;
      case TreeRecord::extra_folder:
        tree.extra_dirs.emplace_back(bytes);
        break;
      case TreeRecord::with_builtin:
        tree.with_builtin = true;
        break;
      case TreeRecord::optional:
        tree.optional = true;
        break;
      case TreeRecord::file:
        files.try_emplace(file = bytes);
        break;
      case TreeRecord::content:
        files[file] = bytes;
        break;
    }
    rest.remove_prefix(end + 1 + *size);
  }
  tree.files = std::make_shared<const config::TreeFiles>(std::move(files));
  return tree;
}

}  // namespace xrun::runner
