#include "config/defaults_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "config/builtin.hpp"
#include "config/evaluator.hpp"
#include "config/limits.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

constexpr std::size_t max_includes = 10'000;
constexpr std::string_view global_package = "_global_";

// The config whose defaults list is being walked.
struct Parent {
  std::string group;
  std::string package;
  bool interpolated = false;  // it, or one that includes it, was chosen by an interpolation
};

// Works out an entry's group, path and package from those of its parent.
class Placement {
 public:
  Placement(const DefaultsEntry& entry, const Parent& parent) : entry_(entry), parent_(parent) {
    const bool absolute = entry.group.starts_with('/');
    relative_ = entry.group.substr(absolute ? 1 : 0);
    group_ = absolute ? relative_ : join_path(parent.group, relative_, '/');
  }

  const std::string& group() const { return group_; }
  std::string path() const { return join_path(group_, entry_.option.text(), '/'); }

  std::string package(const std::optional<std::string>& header) const {
    std::string own = replace_all(relative_, "/", ".");
    if (entry_.package) {
      own = *entry_.package == "_here_" ? "" : *entry_.package;
      if (contains(own, "_group_")) own = from_root(own);
    } else if (header && *header != "_group_") {
      own = from_root(replace_all(*header, "_name_", entry_.option.text()));
    }
    std::string whole = join_path(parent_.package, own, '.');
    const auto global = whole.rfind(global_package);
    if (global == std::string::npos) return whole;
    return whole.substr(std::min(global + global_package.size() + 1, whole.size()));
  }

  // The key by which an override names the entry. A package header does not change it.
  std::string key() const {
    const std::string placed = package(std::nullopt);
    if (placed == replace_all(group_, "/", ".")) return group_;
    return fmt::format("{}@{}", group_, placed.empty() ? global_package : placed);
  }

 private:
  std::string from_root(std::string_view package) const {
    return join_path(global_package, replace_all(package, "_group_", replace_all(group_, "/", ".")),
                     '.');
  }

  const DefaultsEntry& entry_;
  const Parent& parent_;
  std::string relative_;
  std::string group_;
};

// A new option for a group, or its removal.
struct GroupChange {
  Value option;
  Origin place;
  bool used = false;
};

bool is_xrun_group(std::string_view group) {
  return group == "xrun/launcher" || group == "xrun/sweeper";
}

// Walks the lists from last to first, as Hydra does, so that an override precedes its target.
class DefaultsWalker {
 public:
  DefaultsWalker(Repository& repository, const Tree& tree, Strictness strictness)
      : repository_(repository), tree_(tree), strict_(strictness == Strictness::strict) {}

  void take(const Override& override) {
    using enum Override::Action;
    const Value& option = override.element.value;
    const auto is_name = [](const Value& name) { return name.is_string(); };
    if (override.action == force_add) {
      refuse(override.place, fmt::format("'{0}' is a group, which '++' cannot take. Write {0}= to "
                                         "change it, or +{0}= to add it.",
                                         override.target()));
    } else if (override.action == remove && (option.is_null() || option.is_string())) {
      removals_[override.target()] = {option, override.place};
    } else if (!is_name(option) && (override.action == remove || !option.is_list() ||
                                    !std::ranges::all_of(option.as_list(), is_name))) {
      refuse(override.place,
             fmt::format("'{0}' is a group, so it takes an option's name, not {1}. {2}",
                         override.key, option.describe(),
                         option.is_null() ? "To leave it out, write ~" + override.target() + '.'
                                          : "Put the name in quotes that the shell leaves alone."));
    } else if (override.action == add && !is_xrun_group(override.target())) {
      if (removals_.contains(override.target()))
        added_after_removal_.insert(override.place.source.get());
      appended_.push_back({.is_group = true,
                           .group = override.key,
                           .option = option,
                           .package = override.package,
                           .place = override.place});
    } else {
      changes_[override.target()] = {option, override.place};
    }
  }

  DefaultsList run() && {
    const auto xrun_group = [](const char* group, const char* option) {
      return DefaultsEntry{.is_group = true, .group = group, .option = option};
    };
    Layers user = include(DefaultsEntry::for_path(tree_.name, {}), {}, true);
    result_.layers =
        walk({DefaultsEntry::for_path("hydra/config", {}),
              xrun_group("xrun/launcher", default_launcher), xrun_group("xrun/sweeper", "grid")},
             {}, {});
    result_.layers.insert(result_.layers.end(), user.begin(), user.end());
    for (const auto& [key, change] : changes_) {
      if (!change.used) refuse_unmatched(key, change, true);
    }
    for (const auto& [key, removal] : removals_) {
      if (!removal.used) refuse_unmatched(key, removal, false);
    }
    return std::move(result_);
  }

 private:
  using Layers = std::vector<Layer>;

  void refuse(const Origin& place, std::string_view message) const {
    if (strict_) place.fail(message);
  }

  void refuse_unmatched(const std::string& key, const GroupChange& change, bool can_add) const {
    const std::string group = split(key, '@').front();
    std::vector<std::string> alike;
    for (const auto& [known, option] : result_.choices.as_map()) {
      if (split(known.text(), '@').front() != group) continue;
      alike.push_back(fmt::format("'{}={}'", known.text(), Element::of(option).text));
    }
    std::string remedy = alike.empty() ? did_you_mean(key, result_.choices.keys())
                                       : " It has " + join(alike, ", ") + '.';
    if (can_add) {
      remedy += change.place.line > 0 ? " To add it, drop the word 'override'."
                                      : fmt::format(" To add it, write +{}={}.", key,
                                                    Element::of(change.option).text);
    }
    refuse(change.place,
           fmt::format("the defaults list has no such entry for '{}'.{}", key, remedy));
  }

  Layers walk(const std::vector<DefaultsEntry>& entries, const Parent& parent, const Layer& self) {
    for (const DefaultsEntry& entry : entries) {
      if (!entry.is_override) continue;
      if (parent.interpolated) {
        refuse(entry.place,
               "a config that an interpolation chose cannot hold an 'override'. Move "
               "it to the config that includes this one.");
      }
      changes_.try_emplace(Placement(entry, parent).key(), GroupChange{entry.option, entry.place});
    }
    std::vector<Layers> parts(entries.size());
    std::vector<std::pair<std::size_t, DefaultsEntry>> deferred;
    for (std::size_t i = entries.size(); i-- > 0;) {
      if (entries[i].is_override) continue;
      DefaultsEntry entry = with_change(entries[i], parent);
      if (entry.is_self()) {
        parts[i] = {self};
      } else if (entry.option.is_interpolation()) {
        deferred.emplace_back(i, std::move(entry));
      } else {
        parts[i] = entry.option.is_list() ? include_each(entry, parent) : include(entry, parent);
      }
    }
    const Value known = deferred.empty() ? Value() : result_.choices;
    for (auto& [i, entry] : deferred) {
      if (resolve_option(entry, known))
        parts[i] = include(entry, {parent.group, parent.package, true});
    }
    Layers layers;
    for (const Layers& part : parts) layers.insert(layers.end(), part.begin(), part.end());
    return layers;
  }

  DefaultsEntry with_change(DefaultsEntry entry, const Parent& parent) {
    const auto change =
        entry.is_group ? changes_.find(Placement(entry, parent).key()) : changes_.end();
    if (change != changes_.end()) {
      change->second.used = true;
      entry.option = change->second.option;
      entry.place = change->second.place;
    }
    return entry;
  }

  bool resolve_option(DefaultsEntry& entry, const Value& choices) const {
    try {
      Evaluator evaluator(choices);
      const Value text = entry.option.with_place(entry.place);
      const Value name = evaluator.settle(evaluator.adopt(text, evaluator.root())).value;
      entry.option = name.with_place(entry.place).as_string();
    } catch (const UsageError& error) {
      refuse({},
             fmt::format("{} A defaults list sees only the options of groups, never config values.",
                         error.what()));
      return false;
    }
    if (!entry.is_group) {
      const auto package = entry.package;
      const std::string prefix =
          entry.group.empty() || entry.group == "/" ? entry.group : entry.group + '/';
      entry = DefaultsEntry::for_path(prefix + entry.option.text(), entry.place);
      entry.package = package;
    }
    return true;
  }

  bool is_removed(const DefaultsEntry& entry, const std::string& key, const Value& option) {
    const auto removal = removals_.find(key);
    if (removal == removals_.end() || added_after_removal_.contains(entry.place.source.get()))
      return false;
    if (!removal->second.option.is_null() && removal->second.option != option) return false;
    return removal->second.used = true;
  }

  Layers include_each(const DefaultsEntry& entry, const Parent& parent) {
    const std::string key = Placement(entry, parent).key();
    Layers layers;
    if (is_removed(entry, key, {})) return layers;
    for (const Value& option : entry.option.as_list() | std::views::reverse) {
      if (option.is_interpolation())
        refuse(entry.place, "a list of options cannot hold an interpolation.");
      if (is_removed(entry, key, option)) continue;
      DefaultsEntry one = DefaultsEntry::for_path(entry.group + '/' + option.text(), entry.place);
      one.package = entry.package;
      one.is_optional = entry.is_optional;
      const Layers part = include(one, parent);
      layers.insert(layers.begin(), part.begin(), part.end());
    }
    return layers;
  }

  // Returns false if an override removed the entry.
  bool choose(const DefaultsEntry& entry, const Placement& where) {
    const std::string key = where.key();
    if (is_removed(entry, key, entry.option)) return false;
    const Value* other = result_.choices.child(key);
    if (!other) {
      result_.choices.put(key, entry.option.with_place(entry.place));
    } else if (*other != entry.option) {
      refuse_twice(key, entry.place, other->place());
    }
    if (entry.option.is_missing()) {
      refuse(entry.place, fmt::format("'{0}' needs an option. Add {0}=OPTION.{1}", key,
                                      list_options(where.group())));
    }
    return !entry.option.is_null() && !entry.option.is_missing();
  }

  void refuse_twice(const std::string& key, const Origin& first, const Origin& second) const {
    refuse(second,
           fmt::format("'{}' is already in the defaults list{}. To change its option, {}.", key,
                       first.source ? " (" + first.text() + ')' : "",
                       second.line > 0 ? "write 'override " + key + ": OPTION'" : "drop the '+'"));
  }

  Layers include(const DefaultsEntry& entry, const Parent& parent, bool is_primary = false) {
    const Placement where(entry, parent);
    if (entry.is_group && !choose(entry, where)) return {};
    const std::string path = where.path();
    const ConfigFile* file = repository_.load(path);
    Layers layers;
    // A launcher or a sweeper needs no file, and a file with a built-in one's name selects it.
    if (is_xrun_group(where.group()) &&
        (!file ||
         std::ranges::count(builtin_files(), with_extension(path), &BuiltinFile::path) > 0)) {
      layers.push_back(
          {Value(Value::Map{{"name", entry.option.with_place(entry.place)}}), where.package({})});
    }
    static const ConfigFile empty = parse_config_file("", "");
    if (!file && is_primary && tree_.optional && !repository_.yml_file(path)) file = &empty;
    if (!file) {
      const bool needed = is_primary || (strict_ && !entry.is_optional && layers.empty());
      if (needed) fail_absent(entry, where, is_primary);
      return layers;
    }
    // Hydra lets a group repeat with the same option only if that has a defaults list of its own.
    const auto is_listed = [](const DefaultsEntry& e) { return !e.is_override && e.place.source; };
    if (entry.is_group && std::ranges::none_of(file->defaults, is_listed)) {
      const auto [other, is_new] = plain_groups_.emplace(where.key(), entry.place);
      if (!is_new) refuse_twice(where.key(), entry.place, other->second);
    }
    if (!file->notice.empty()) result_.notices.push_back(file->notice);
    enter(path, entry.place);
    std::vector<DefaultsEntry> entries = file->defaults;
    if (is_primary) entries.insert(entries.end(), appended_.begin(), appended_.end());
    const std::string package = where.package(file->package);
    const Layers own = walk(entries, {where.group(), package, parent.interpolated},
                            {file->content, package, is_primary});
    chain_.pop_back();
    layers.insert(layers.end(), own.begin(), own.end());
    return layers;
  }

  // A file may include itself until an override ends that, so only great depth proves a cycle.
  void enter(const std::string& path, const Origin& place) {
    if (++includes_ > max_includes) {
      place.fail(
          fmt::format("the defaults lists include more than {} configs. Look for configs "
                      "that include one another many times.",
                      max_includes));
    }
    chain_.push_back(path);
    if (chain_.size() <= max_depth) return;
    const auto again = std::find(chain_.rbegin() + 1, chain_.rend(), path);
    if (again == chain_.rend())
      place.fail(fmt::format("defaults lists nest more than {} levels deep.", max_depth));
    place.fail(fmt::format("the defaults lists form a cycle: {}. Remove one of these entries.",
                           join({again.base() - 1, chain_.end()}, " -> ")));
  }

  std::string list_options(const std::string& group) const {
    const auto options = repository_.options(group);
    return options.empty() ? "" : fmt::format(" The options are {}.", join(options, ", "));
  }

  [[noreturn]] void fail_absent(const DefaultsEntry& entry, const Placement& where,
                                bool is_primary) const {
    const std::string file = with_extension(where.path());
    std::string message = fmt::format("there is no {} in {}.", file, repository_.describe());
    const std::string guess = did_you_mean(entry.option.text(), repository_.options(where.group()));
    if (const auto yml = repository_.yml_file(where.path())) {
      message +=
          fmt::format(" There is {}, but as in Hydra only .yaml files count. Rename it.", *yml);
    } else if (is_primary) {
      message += guess + list_options(where.group()) +
                 " Name the folder with --config-path and the file with --config-name ('-cn train' "
                 "is the built-in trainer's), or start a tree with 'xrun init'.";
    } else {
      message += guess + (entry.is_group ? list_options(where.group()) : "");
      if (!repository_.is_group(where.group()))
        message += did_you_mean(where.group(), repository_.groups(""));
      if (entry.place.line > 0 && guess.empty()) {
        message += fmt::format(
            " If Python provides it (ConfigStore or a plugin), xrun cannot see it: "
            "write its values into {}, or leave that file empty.",
            file);
      }
    }
    throw MissingConfig(
        join_path(entry.place.text(), entry.place.source ? ' ' + message : message, ':'));
  }

  Repository& repository_;
  const Tree& tree_;
  bool strict_;
  std::map<std::string, GroupChange> changes_;
  std::map<std::string, GroupChange> removals_;
  std::vector<DefaultsEntry> appended_;
  std::set<const std::string*> added_after_removal_;  // by the source of their origin
  std::map<std::string, Origin> plain_groups_;        // those with no defaults list
  std::vector<std::string> chain_;
  std::size_t includes_ = 0;
  DefaultsList result_;
};

}  // namespace

DefaultsList build_defaults_list(Repository& repository, const Tree& tree,
                                 const std::vector<Override>& group_overrides,
                                 Strictness strictness) {
  DefaultsWalker walker(repository, tree, strictness);
  for (const Override& override : group_overrides) walker.take(override);
  return std::move(walker).run();
}

}  // namespace xrun::config
