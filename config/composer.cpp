#include "xrun/config/composer.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "config/defaults_list.hpp"
#include "config/evaluator.hpp"
#include "config/merge.hpp"
#include "config/repository.hpp"
#include "config/secrets/variables.hpp"
#include "config/settings.hpp"

namespace xrun::config {
namespace {

bool same_with_origins(const Value& a, const Value& b) {
  if (a.is_map() && b.is_map()) {
    return std::ranges::equal(a.as_map(), b.as_map(), [](const auto& x, const auto& y) {
      return x.first == y.first && same_with_origins(x.second, y.second);
    });
  }
  if (a.is_list() && b.is_list() &&
      !std::ranges::equal(a.as_list(), b.as_list(), same_with_origins))
    return false;
  return a == b && a.origin() == b.origin();
}

void refuse_sweeps(const std::vector<Override>& overrides) {
  for (const Override& override : overrides) {
    if (!override.sweep) continue;
    if (!override.sweep->bare) override.place.fail("this is a sweep. Add -m to run it.");
    override.place.fail(
        fmt::format("a comma makes a sweep. Add -m to run it; or write {0}=[a,b] for "
                    "a list, or \"{0}='a,b'\" for a string.",
                    override.left_side()));
  }
}

void apply_value(Value& root, Override override, const std::vector<std::string>& groups) {
  if (override.action != Override::Action::remove && is_open_key(override, root)) {
    override.action = Override::Action::force_add;
  }
  apply_override(root, override, groups);
}

// Takes the `hydra` and `xrun` nodes out of a finished config.
Composition split_off_settings(Value root, const std::vector<Override>& overrides) {
  check_hydra_types(root);
  record_overrides(root, overrides);
  for (const auto& [group, fallback] :
       {std::pair{"launcher", default_launcher}, {"sweeper", "grid"}}) {
    const std::string path = fmt::format("xrun.{}", group);
    for (const Value* node : {root.child("xrun"), root.find(path)}) {
      if (!node || node->is_map()) continue;
      node->place().fail(
          fmt::format("'xrun' and '{0}' are maps of xrun's own settings, so neither can be {1}. "
                      "To choose an option, write xrun/{2}=NAME.",
                      path, node->describe(), group));
    }
    if (!root.find(path + ".name")) root.set(path + ".name", fallback);
  }
  Composition composition{.hydra = root.at("hydra"), .xrun = root.at("xrun")};
  root.erase_child("hydra");
  root.erase_child("xrun");
  composition.config = std::move(root);
  for (const Override& override : overrides) composition.overrides.push_back(override.line);
  return composition;
}

Value with_settings(const Composition& composition) {
  Value root = composition.config;
  root.put("hydra", composition.hydra);
  root.put("xrun", composition.xrun);
  return root;
}

// `{a: {b: x}}` counts as `a.b: x`, which is how the command line sets such a key.
void add_params(std::vector<Override>& overrides, const Value& params, const std::string& prefix) {
  for (const auto& [key, value] : params.as_map()) {
    const std::string name = join_path(prefix, key.text(), '.');
    if (value.is_map()) {
      add_params(overrides, value, name);
    } else {
      const std::string text = value.is_string() ? value.as_string() : Element::of(value).text;
      overrides.push_back(parse_override(fmt::format("{}={}", name, text), key.place()));
    }
  }
}

bool matches_any(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  });
}

// Refuses a sweep of Hydra's settings, and turns a glob into a choice of its group's options.
void prepare_sweep(Override& override, Repository& found) {
  if (!override.sweep) return;
  if (override.is_under("hydra"))
    override.place.fail("Hydra's settings cannot be swept. Give one value.");
  Space& space = *override.sweep;
  for (Override& member : space.paired) {
    if (member.action == Override::Action::set) member.action = override.action;
    prepare_sweep(member, found);
  }
  if (space.kind != Space::Kind::glob) return;
  const bool is_short = !short_form(override).empty() && !found.is_group(override.key);
  const std::string group = is_short ? "xrun/" + override.key : override.key;
  if (!found.is_group(group)) {
    override.place.fail(fmt::format("glob() picks a group's options, and there is no group '{}'.{}",
                                    override.key, did_you_mean(override.key, found.groups(""))));
  }
  space.kind = Space::Kind::choice;
  for (const std::string& option : found.options(group)) {
    if (matches_any(option, space.include) && !matches_any(option, space.exclude)) {
      space.choices.push_back(Element::of(option));
    }
  }
}

bool is_group_override(Repository& found, const Override& override) {
  return !override.sweep && !override.element.value.is_map() && found.is_group(override.key);
}

}  // namespace

class Composer::State {
 public:
  // The files' part of a config, which all jobs with the same group overrides share.
  struct Merged {
    DefaultsList defaults;
    Value root{Value::Map{}};
    std::vector<std::string> groups;  // for suggestions
  };

  explicit State(Tree tree) : tree_(std::move(tree)) {
    for (const auto& folder : tree_.extra_dirs) {
      if (tree_.files || TreeDisk().has_folder(locate_folder(folder))) continue;
      throw UsageError(fmt::format("--config-dir: there is no folder '{}'.", folder.string()));
    }
  }

  // Spells the short forms out in `overrides`, and returns what the files give.
  const Merged& merge_files(std::vector<Override>& overrides, Strictness strictness) {
    Repository& found = repository(overrides);
    const auto is_short = [](const Override& override) { return !short_form(override).empty(); };
    if (std::ranges::any_of(overrides, is_short)) {
      const Value users = merged(found, overrides, Strictness::lenient).root;
      for (Override& override : overrides) {
        const std::string word = short_form(override);
        if (word.empty()) continue;
        if (found.is_group(word) || users.child(word)) {
          notify(
              {fmt::format("'{0}' is your config's own here. For xrun's, write xrun/{0}=NAME and "
                           "xrun.{0}.KEY=VALUE.",
                           word)});
        } else {
          spell_out(override);
        }
      }
    }
    return merged(found, overrides, strictness);
  }

  Composition compose(std::vector<Override> overrides, Strictness strictness) {
    const Merged& files = merge_files(overrides, strictness);
    Repository& found = repository(overrides);
    for (const std::string& text : files.defaults.notices) notify({text});
    Value root = files.root;
    for (const Override& override : overrides) {
      if (override.sweep || is_group_override(found, override)) continue;
      try {
        apply_value(root, override, files.groups);
      } catch (const UsageError&) {
        if (strictness == Strictness::strict) throw;
      }
    }
    Composition composition = split_off_settings(std::move(root), overrides);
    for (Notice& notice : unhonoured_settings(composition.hydra)) notify(std::move(notice));
    return composition;
  }

  Repository& repository(const std::vector<Override>& overrides) {
    const auto given = std::ranges::find(overrides, "hydra.searchpath", &Override::key);
    const std::string line = given == overrides.end() ? "" : given->line;
    if (const auto known = searched_.find(line); known != searched_.end()) return *known->second;
    const ConfigFile* primary = open({}).load(tree_.name);
    Value root = primary ? primary->content : Value(Value::Map{});
    if (!root.is_map()) root.place().fail("the primary config must be a map, not a list.");
    if (given != overrides.end()) root.set("hydra.searchpath", given->element.value);
    std::vector<std::filesystem::path> folders;
    if (const Value* written = root.find("hydra.searchpath"); written && !written->is_null()) {
      Evaluator evaluator(root);
      const Value list =
          evaluator.settle(*evaluator.root().child("hydra")->child("searchpath")).value;
      for (const Value& address : list.as_list()) {
        std::error_code ignored;
        if (std::filesystem::is_directory(folders.emplace_back(locate_folder(address.as_string())),
                                          ignored))
          continue;
        notify({fmt::format("{}: hydra.searchpath has '{}', which is no folder here.",
                            address.origin(), address.text())});
      }
    }
    return *(searched_[line] = &open(folders));
  }

  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

 private:
  void notify(Notice notice) {
    if (told_.insert(notice.text).second) notices_.push_back(std::move(notice));
  }

  Repository& open(const std::vector<std::filesystem::path>& search_path) {
    return repositories_.try_emplace(search_path, tree_, search_path).first->second;
  }

  // The result is valid until the next call.
  const Merged& merged(Repository& found, const std::vector<Override>& overrides,
                       Strictness strictness) {
    std::vector<Override> of_groups;
    MergedKey key{&found, strictness, {}};
    for (const Override& override : overrides) {
      if (!is_group_override(found, override)) continue;
      of_groups.push_back(override);
      std::get<2>(key).push_back(override.line);
    }
    if (const auto known = merged_.find(key); known != merged_.end()) return known->second;
    constexpr std::size_t most_kept = 256;
    if (merged_.size() >= most_kept) merged_.clear();
    return merged_[key] =
               merge_layers(found, build_defaults_list(found, tree_, of_groups, strictness));
  }

  Merged merge_layers(Repository& found, DefaultsList defaults) const {
    Merged result{std::move(defaults)};
    Value& root = result.root;
    for (const Layer& layer : result.defaults.layers) {
      const Value* before = root.find("hydra.searchpath");
      const Value search_path = before ? *before : Value();
      merge_into(root, layer.content, layer.package);
      const Value* after = root.find("hydra.searchpath");
      if (before && after && !layer.is_primary && !same_with_origins(search_path, *after)) {
        after->place().fail("only the primary config may set hydra.searchpath. Move it there.");
      }
    }
    check_hydra_keys(root, found.load("hydra/config")->content);
    Value choices{Value::Map{}};
    for (const auto& [key, option] : result.defaults.choices.as_map()) {
      const std::string& group = key.as_string();
      result.groups.push_back(group);
      if (!group.starts_with("xrun/")) {
        choices.put(key, option);
      } else if (const std::string node = replace_all(group, "/", ".");
                 option.is_string() && root.find(node) && root.at(node).is_map() &&
                 !root.at(node).child("name") && split(node, '.').size() == 2) {
        root.set(node + ".name", option);
      }
    }
    result.groups.insert(result.groups.end(), {"launcher", "sweeper"});
    root.set("hydra.runtime.choices", choices);
    root.set("hydra.runtime.cwd", escape_interpolations(std::filesystem::current_path().string()));
    root.set("hydra.job.config_name", escape_interpolations(tree_.name));
    return result;
  }

  using MergedKey = std::tuple<const Repository*, Strictness, std::vector<std::string>>;

  Tree tree_;
  std::map<std::vector<std::filesystem::path>, Repository> repositories_;
  std::map<std::string, Repository*> searched_;  // by the override of hydra.searchpath, if any
  std::map<MergedKey, Merged> merged_;
  std::set<std::string> told_;
  std::vector<Notice> notices_;
};

Composer::Composer(Tree tree) : state_(std::make_unique<State>(std::move(tree))) {}
Composer::~Composer() = default;

Sweep Composer::expand(const std::vector<std::string>& overrides, bool multirun) {
  return Sweep(search_space(overrides, multirun));
}

SearchSpace Composer::search_space(const std::vector<std::string>& overrides, bool multirun) {
  const std::vector<Override> typed = parse_overrides(overrides);
  const Value root = with_settings(state_->compose(typed, Strictness::lenient));
  Evaluator evaluator(root,
                      {.settings = root, .defer_secrets = true, .secrets = listed_secrets(root)});
  const auto setting = [&](std::string_view key) {
    const Value* value = root.find(key);
    if (!value) return Value();
    const auto outcome = evaluator.select(key, evaluator.adopt(*value, evaluator.root())).outcome;
    return outcome ? frozen_value(evaluator.settle(*outcome)) : Value();
  };
  if (!multirun && setting("hydra.mode") != "MULTIRUN") {
    refuse_sweeps(typed);
    return {false, typed};
  }
  std::vector<Override> all;
  if (const Value params = setting("hydra.sweeper.params"); !params.is_null())
    add_params(all, params, "");
  all.insert(all.end(), typed.begin(), typed.end());
  SearchSpace space{.multirun = true};
  for (Override& override : all) {
    prepare_sweep(override, state_->repository(typed));
    const auto same =
        std::ranges::find(space.overrides, override.left_side(), &Override::left_side);
    (same == space.overrides.end() ? space.overrides.emplace_back() : *same) = std::move(override);
  }
  return space;
}

Composition Composer::compose(const std::vector<std::string>& overrides) {
  std::vector<Override> parsed = parse_overrides(overrides);
  refuse_sweeps(parsed);
  return state_->compose(std::move(parsed), Strictness::strict);
}

Composition Composer::preview(const std::vector<std::string>& overrides) {
  return state_->compose(parse_overrides(overrides), Strictness::lenient);
}

std::vector<Change> Composer::explain(const std::vector<std::string>& overrides,
                                      const std::string& key) {
  std::vector<Override> parsed = parse_overrides(overrides);
  refuse_sweeps(parsed);
  const State::Merged& files = state_->merge_files(parsed, Strictness::strict);
  std::vector<Change> changes;
  std::optional<Value> last;
  Value root{Value::Map{}};
  const auto note = [&](const Value& source) {
    const Value* now = root.find(key);
    if (now ? last && same_with_origins(*last, *now) : !last) return;
    last = now ? std::optional(*now) : std::nullopt;
    changes.push_back({source.origin(), last});
  };
  for (const Layer& layer : files.defaults.layers) {
    merge_into(root, layer.content, layer.package);
    Value own{Value::Map{}};
    merge_into(own, layer.content, layer.package);
    note(own.find(key) ? own.at(key) : layer.content);
  }
  root = files.root;
  note({});
  for (const Override& override : parsed) {
    if (is_group_override(state_->repository(parsed), override)) continue;
    apply_value(root, override, files.groups);
    note(Value().with_place(override.place));
  }
  const Value* choice = files.defaults.choices.child(key);
  if (choice) changes.insert(changes.begin(), {choice->origin(), *choice, true});
  return changes;
}

std::map<std::string, std::vector<std::string>> Composer::groups(
    const std::vector<std::string>& overrides) {
  const Repository& repository = state_->repository(parse_overrides(overrides));
  // A tree may be a project's root, with data sets and links that lead in circles below it.
  constexpr std::size_t most_folders = 2000;
  std::vector<std::string> folders = repository.groups("");
  for (const char* own : {"hydra", "xrun"}) {
    if (std::ranges::count(folders, own) == 0) folders.emplace_back(own);
  }
  std::map<std::string, std::vector<std::string>> all;
  for (std::size_t i = 0; i < std::min(folders.size(), most_folders); ++i) {
    if (auto options = repository.options(folders[i]); !options.empty())
      all[folders[i]] = std::move(options);
    for (std::string& below : repository.groups(folders[i])) folders.push_back(std::move(below));
  }
  return all;
}

TreeFiles Composer::files(const std::vector<std::string>& overrides,
                          const std::filesystem::path& skipped) {
  std::vector<Override> parsed = parse_overrides(overrides);
  state_->merge_files(parsed, Strictness::lenient);
  return state_->repository(parsed).files(skipped);
}

std::vector<Notice> Composer::take_notices() { return state_->take_notices(); }

void apply_overrides(Composition& composition, const std::vector<std::string>& overrides) {
  std::vector<Override> all = parse_overrides(composition.overrides);
  std::vector<Override> added = parse_overrides(overrides);
  refuse_sweeps(added);
  Value root = with_settings(composition);
  const Value* choices = composition.hydra.find("runtime.choices");
  const auto is_users = [&](const std::string& group) { return choices && choices->child(group); };
  for (Override& override : added) {
    const std::string word = short_form(override);
    if (!word.empty() && !composition.config.child(word) && !is_users(word)) spell_out(override);
    const Value& value = override.element.value;
    if (override.key == "xrun/launcher" || override.key == "xrun/sweeper") {
      value.as_string();
      root.set(replace_all(override.key, "/", ".") + ".name", value);
    } else if (!value.is_map() && (contains(override.key, "/") || is_users(override.target()))) {
      override.place.fail(
          fmt::format("'{}' is a group, and a stored config has no tree to choose "
                      "from. Override its values, or start a new run.",
                      override.key));
    } else {
      apply_value(root, override, {});
    }
    all.push_back(override);
  }
  composition = split_off_settings(std::move(root), all);
}

bool is_xrun_override(const std::string& override) {
  return parse_override(override).is_under("xrun");
}

}  // namespace xrun::config
