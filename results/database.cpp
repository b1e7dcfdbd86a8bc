#include "results/database.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "base/shell.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "results/best.hpp"
#include "results/changes.hpp"
#include "results/ingest.hpp"
#include "results/parent_values.hpp"
#include "results/run_rows.hpp"
#include "results/search.hpp"
#include "results/user_sql.hpp"
#include "results/value_rows.hpp"

namespace xrun::results {
namespace {

// Shorter text is more likely a job's index or a typo, and `rm` would delete whatever it matched.
constexpr std::size_t shortest_part_of_a_name = 4;

void refuse_if_ambiguous(const std::string& name, const std::vector<std::string>& matches) {
  if (matches.size() < 2) return;
  throw UsageError(fmt::format("'{}' fits more than one: {}. Give one of these in full.", name,
                               fmt::join(matches, ", ")));
}

[[noreturn]] void refuse_unknown(const std::string& name, const Path& root,
                                 const std::vector<std::string>& given_names) {
  if (may_be_a_sweep({root / name})) {
    throw UsageError(fmt::format("the sweep {} cannot be read. Mend it, or delete that folder.",
                                 (root / name).string()));
  }
  std::string hint;
  if (name == "last") hint = " 'last' is the newest sweep of your own.";
  if (name.size() < shortest_part_of_a_name) {
    hint = fmt::format(" A part of a name has at least {} characters.", shortest_part_of_a_name);
  }
  if (const std::string guess = did_you_mean(name, given_names); !guess.empty()) hint = guess;
  throw UsageError(
      fmt::format("there is no run or sweep '{}' in {}.{} See 'xrun ls', or give --root.", name,
                  root.string(), hint));
}

}  // namespace

Path runs_root(const std::string& flag) {
  const std::string given = flag.empty() ? environment_variable("XRUN_ROOT") : flag;
  return (std::filesystem::absolute(given.empty() ? "runs" : given) / "")
      .lexically_normal()
      .parent_path();
}

RunDatabase::RunDatabase(Path root) : root_(std::move(root)) {}

// A file that has been deleted or replaced may have taken in its successor's journal, so nothing
// that was read from it counts.
void RunDatabase::run_in_place(const std::function<void()>& work) {
  check_not_replaced(*db_);
  try {
    work();
  } catch (const UsageError&) {
    check_not_replaced(*db_);
    throw;
  }
  check_not_replaced(*db_);
}

// If the index fails, this runs the work again on a repaired index, and then on one in memory.
void RunDatabase::with_recovery(const std::function<void()>& work) {
  try {
    if (!db_) db_ = connect_to_index(root_);
    return run_in_place(work);
  } catch (const SQLite::Exception& error) {
    tell(fmt::format("rebuilding the run database from the files ({})", error.what()));
  }
  try {
    db_ = connect_to_repaired_index(root_);
    read_sweeps(true);
    return run_in_place(work);
  } catch (const SQLite::Exception& error) {
    tell(fmt::format("cannot keep the run database on disk ({}), so all runs are read each time",
                     error.what()));
  }
  db_ = index_in_memory();
  read_sweeps(true);
  work();
}

template <typename Reader>
auto RunDatabase::read(const Reader& reader) {
  decltype(reader()) answer;
  with_recovery([&] {
    const SQLite::Transaction snapshot(*db_);
    answer = reader();
  });
  return answer;
}

void RunDatabase::read_sweeps(bool from_scratch) {
  constexpr std::size_t takes_a_while = 200;
  catalog_.reset();
  const std::vector<job::SweepDir> changed = changed_sweeps(*db_, root_, from_scratch);
  if (changed.size() >= takes_a_while)
    report_once(fmt::format("reading {} sweeps", changed.size()));
  ingest_sweeps(*db_, changed, {from_scratch ? Rescan::Depth::scratch : Rescan::Depth::changed},
                std::bind_front(&RunDatabase::report_once, this));
}

void RunDatabase::report_once(const std::string& problem) {
  if (reported_.insert(problem).second) tell(problem);
}

void RunDatabase::refresh() {
  with_recovery([this] { read_sweeps(false); });
}

void RunDatabase::refresh(const job::SweepDir& sweep, std::optional<int> index) {
  read_sweep(sweep, {Rescan::Depth::all, index});
}

void RunDatabase::refresh_labels(const job::SweepDir& sweep) {
  read_sweep(sweep, {Rescan::Depth::labels});
}

void RunDatabase::read_sweep(const job::SweepDir& sweep, Rescan rescan) {
  catalog_.reset();
  with_recovery([&] {
    ingest_sweeps(*db_, {&sweep, 1}, rescan, std::bind_front(&RunDatabase::report_once, this));
  });
}

// This replaces a few sweeps at a time, so that other commands never find the index empty.
void RunDatabase::rebuild() {
  with_recovery([this] {
    db_ = connect_to_repaired_index(root_);
    read_sweeps(true);
  });
}

std::vector<Run> RunDatabase::runs(const std::string& sweep, std::optional<int> index) {
  return read([&] {
    SQLite::Statement numbers(
        *db_,
        fmt::format("SELECT r.number FROM sweep_rows s JOIN run_rows r ON sweep_number = "
                    "s.number WHERE {} AND ?2 IN ([index], -1) ORDER BY created, name, [index]",
                    sweep.empty() ? "true" : "name = ?1"));
    SQLite::bind(numbers, sweep, index.value_or(-1));
    RunRows rows(*db_, root_);
    std::vector<Run> found;
    while (numbers.executeStep()) found.push_back(rows.get(numbers.getColumn(0).getInt64()).run);
    return found;
  });
}

Page<Run> RunDatabase::query(const Query& query) {
  return read([&] {
    const auto [found, total] = search_runs(*db_, known_keys(query.sweep), query, root_);
    RunRows rows(*db_, root_);
    Page<Run> page{.total = total};
    for (const RunNumber& run : found) page.runs.push_back(rows.get(run.number).run);
    return page;
  });
}

Page<RunValues> RunDatabase::all_values(const Query& query,
                                        std::optional<std::span<const Column>> only) {
  return read([&] {
    const auto [found, total] = search_runs(*db_, known_keys(query.sweep), query, root_);
    Page<RunValues> page{read_values_with_parents(*db_, found, only), total};
    SQLite::Statement dir(*db_, "SELECT dir FROM run_rows WHERE number = ?");
    for (std::size_t i = 0; i < found.size(); dir.reset(), ++i) {
      dir.bind(1, found[i].number);
      if (dir.executeStep()) page.runs[i].set_dir(root_ / dir.getColumn(0).getString());
    }
    return page;
  });
}

ValueTable RunDatabase::values(const Query& query, std::span<const Column> columns) {
  return value_table(all_values(query, columns), columns, catalog(query.sweep));
}

ValueTable RunDatabase::sql(const std::string& statement) {
  return read([&] { return run_select(*db_, statement); });
}

Catalog RunDatabase::known_keys(const std::string& sweep) {
  if (!catalog_) catalog_ = std::make_shared<Catalog>(read_catalog(*db_));
  if (sweep.empty()) return *catalog_;
  Catalog own = read_catalog(*db_, sweep);
  own.wider = catalog_;
  return own;
}

Catalog RunDatabase::catalog(const std::string& sweep) {
  return read([&] { return known_keys(sweep); });
}

std::vector<SweepSummary> RunDatabase::sweeps() {
  return read([this] {
    SQLite::Statement rows(
        *db_,
        "SELECT name, created, user, runs, live, succeeded, failed, command, "
        "(SELECT sweep_name FROM run_rows WHERE sweep_number = sweep_rows.number LIMIT 1) "
        "FROM sweep_rows ORDER BY created DESC, name DESC");
    std::vector<SweepSummary> found;
    while (rows.executeStep()) found.push_back(rows.getColumns<SweepSummary, 9>());
    return found;
  });
}

std::vector<std::string> RunDatabase::first_column(const char* sql,
                                                   const std::optional<std::string>& argument) {
  return read([&] {
    SQLite::Statement rows(*db_, sql);
    if (argument) rows.bind(1, *argument);
    std::vector<std::string> found;
    while (rows.executeStep()) found.push_back(rows.getColumn(0).getString());
    return found;
  });
}

std::multimap<std::string, std::string> RunDatabase::succeeded_runs() {
  std::multimap<std::string, std::string> runs;
  for (const std::string& row :
       first_column("SELECT fingerprint || ' ' || sweep || '/' || [index] FROM run_rows "
                    "WHERE status = 'succeeded'")) {
    runs.emplace(row.substr(0, row.find(' ')), row.substr(row.find(' ') + 1));
  }
  return runs;
}

std::vector<std::string> RunDatabase::sweep_names() {
  return first_column("SELECT DISTINCT sweep_name FROM run_rows WHERE sweep_name != ''");
}

// There are several only if one was copied in from another root.
std::vector<std::string> RunDatabase::sweeps_named(const std::string& name) {
  return first_column(
      "SELECT DISTINCT sweep FROM run_rows WHERE sweep_name != '' AND sweep_name = ?", name);
}

std::set<std::string> RunDatabase::parent_ids() {
  const auto ids = first_column("SELECT DISTINCT parent FROM run_rows WHERE parent != ''");
  return {ids.begin(), ids.end()};
}

std::vector<Run> RunDatabase::children_of(const std::string& id) {
  return runs_where("parent != '' AND parent = ?", id);
}

std::vector<Run> RunDatabase::runs_with_id(const std::string& id) {
  return runs_where("id = ?", id);
}

std::vector<Run> RunDatabase::runs_where(const char* condition, const std::string& argument) {
  return read([&] {
    SQLite::Statement numbers(
        *db_,
        fmt::format("SELECT number FROM run_rows WHERE {} ORDER BY sweep, [index]", condition));
    RunRows rows(*db_, root_);
    std::vector<Run> found;
    for (numbers.bind(1, argument); numbers.executeStep();)
      found.push_back(rows.get(numbers.getColumn(0).getInt64()).run);
    return found;
  });
}

std::vector<job::SweepDir> RunDatabase::unfinished_sweeps() {
  std::vector<job::SweepDir> found;
  for (const std::string& name :
       first_column("SELECT name FROM sweep_rows WHERE unfinished OR live")) {
    found.push_back({root_ / name});
  }
  return found;
}

Selection RunDatabase::select(const std::string& name) {
  std::string path = name;
  while (path.ends_with('/')) path.pop_back();
  if (path.ends_with("/best")) return select_best(Path(path).parent_path());
  if (path.size() >= shortest_part_of_a_name &&
      path.find_first_not_of("0123456789abcdef") == std::string::npos &&
      sweeps_named(path).empty()) {
    const auto jobs =
        first_column("SELECT run FROM runs WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 4", path);
    refuse_if_ambiguous(name, jobs);
    if (!jobs.empty()) path = jobs.front();
  }
  // A path to the directory, as a shell completes it, is as good as the name.
  const Path given(path);
  const auto index = parse_index(given.filename().string());
  if (!given.has_parent_path() || !index) return {{root_ / find_sweep(given)}};
  const std::string sweep = find_sweep(given.parent_path());
  if (*index > INT_MAX || runs(sweep, static_cast<int>(*index)).empty()) {
    throw UsageError(
        fmt::format("sweep {} has no job {}. See 'xrun show {}'.", sweep, *index, sweep));
  }
  return {{root_ / sweep}, static_cast<int>(*index)};
}

Selection RunDatabase::select_best(const std::string& name) {
  const Selection whole = select(name);
  if (whole.index) {
    throw UsageError(fmt::format("'{}' is one run. The best of its sweep is '{}/best'.", name,
                                 whole.sweep.name()));
  }
  refresh(whole.sweep);
  const BestRun best =
      choose_best(name, job::read_manifest(whole.sweep), runs(whole.sweep.name()), best_by_);
  for (const std::string& notice : best.notices) report_once(notice);
  return {whole.sweep, best.index};
}

std::string RunDatabase::find_sweep(const Path& given) {
  const std::string name = given.filename();
  if (std::error_code absent; given.has_parent_path() && !equivalent(given, root_ / name, absent)) {
    throw UsageError(fmt::format("{} is no sweep in {}. For another folder of runs, give --root.",
                                 given.string(), root_.string()));
  }
  if (const auto named = sweeps_named(given); !named.empty()) {
    refuse_if_ambiguous(name, named);
    return named.front();
  }
  const bool may_be_a_part = name.size() >= shortest_part_of_a_name && !given.has_parent_path();
  const auto sweeps =
      name == "last"
          ? first_column("SELECT name FROM sweep_rows WHERE user = ? ORDER BY created DESC LIMIT 1",
                         user_name())
          : first_column(may_be_a_part ? "SELECT name FROM sweep_rows WHERE instr(name, ?1) "
                                         "ORDER BY name != ?1 LIMIT 4"
                                       : "SELECT name FROM sweep_rows WHERE name = ?",
                         name);
  if (sweeps.empty()) refuse_unknown(name, root_, sweep_names());
  if (sweeps.front() != name) refuse_if_ambiguous(name, sweeps);
  return sweeps.front();
}

std::string repeat_command(const std::string& id, const job::SweepDir& sweep) {
  std::vector<std::string> words{"xrun", "rerun", id};
  if (const Path root = sweep.path.parent_path(); root != runs_root()) {
    words.insert(words.end(), {"--root", short_path(root)});
  }
  return shell_join(words);
}

}  // namespace xrun::results
