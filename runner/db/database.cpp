#include "runner/db/database.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "config/error.hpp"
#include "config/text.hpp"
#include "launchers/system/host.hpp"
#include "launchers/system/process.hpp"
#include "runner/db/column_store.hpp"
#include "runner/db/index_file.hpp"
#include "runner/db/ingest.hpp"
#include "runner/db/run_rows.hpp"
#include "runner/db/search.hpp"
#include "runner/db/sql.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {
namespace {

void refuse_if_ambiguous(const std::string& name, const std::vector<std::string>& matches) {
  if (matches.size() < 2) return;
  throw UsageError(fmt::format("'{}' fits more than one: {}. Give one of these in full.", name,
                               fmt::join(matches, ", ")));
}

// The sweeps that may differ from their rows, those that are gone included.
std::vector<job::SweepDir> changed_sweeps(SQLite::Database& db, const job::Path& root, bool all) {
  std::map<std::string, std::string> stamps;
  SQLite::Statement known(db, "SELECT name, stamp FROM sweep_rows");
  while (known.executeStep()) {
    stamps[known.getColumn(0).getString()] = known.getColumn(1).getString();
  }
  std::vector<job::SweepDir> changed;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(root, error)) {
    const job::SweepDir dir{entry.path()};
    const auto row = stamps.extract(dir.name());
    if (row ? all || row.mapped() != stamp_of(dir) : ::access(dir.manifest().c_str(), F_OK) == 0) {
      changed.push_back(dir);
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Error(fmt::format("cannot list the runs in {}: {}", root.string(), error.message()));
  }
  for (const auto& [gone, stamp] : stamps) changed.push_back({root / gone});
  return changed;
}

}  // namespace

job::Path runs_root(const std::string& flag) {
  const std::string given = flag.empty() ? launchers::environment_variable("XRUN_ROOT") : flag;
  return (std::filesystem::absolute(given.empty() ? "runs" : given) / "")
      .lexically_normal()
      .parent_path();
}

RunDatabase::RunDatabase(job::Path root) : root_(std::move(root)) {}
RunDatabase::~RunDatabase() = default;

// A file that has been deleted or replaced may have taken in its successor's journal, so nothing
// that was read from it counts.
void RunDatabase::attempt(const std::function<void()>& work) {
  throw_if_replaced(*db_);
  try {
    work();
  } catch (const UsageError&) {
    throw_if_replaced(*db_);
    throw;
  }
  throw_if_replaced(*db_);
}

// The files can always give an answer: through a repaired index, or else one in memory.
void RunDatabase::with_recovery(const std::function<void()>& work) {
  try {
    if (!db_) db_ = open_index(root_);
    return attempt(work);
  } catch (const SQLite::Exception& error) {
    tell(fmt::format("rebuilding the run database from the files ({})", error.what()));
  }
  try {
    db_ = open_repaired_index(root_);
    read_sweeps(true);
    return attempt(work);
  } catch (const SQLite::Exception& error) {
    tell(fmt::format("cannot keep the run database on disk ({}), so all runs are read each time",
                     error.what()));
  }
  db_ = index_in_memory();
  read_sweeps(true);
  work();
}

template <typename Question>
auto RunDatabase::ask(const Question& question) {
  decltype(question()) answer;
  with_recovery([&] {
    const SQLite::Transaction snapshot(*db_);
    answer = question();
  });
  return answer;
}

void RunDatabase::read_sweeps(bool afresh) {
  constexpr std::size_t takes_a_while = 200;
  const std::vector<job::SweepDir> changed = changed_sweeps(*db_, root_, afresh);
  if (changed.size() >= takes_a_while)
    report_once(fmt::format("reading {} sweeps", changed.size()));
  for (const job::SweepDir& dir : changed) {
    ingest_sweep(*db_, dir, {afresh ? Look::Depth::afresh : Look::Depth::news},
                 std::bind_front(&RunDatabase::report_once, this));
  }
}

void RunDatabase::report_once(const std::string& problem) {
  if (reported_.insert(problem).second) tell(problem);
}

void RunDatabase::refresh() {
  with_recovery([this] { read_sweeps(false); });
}

void RunDatabase::refresh(const job::SweepDir& sweep, std::optional<int> index) {
  with_recovery([&] {
    ingest_sweep(*db_, sweep, {Look::Depth::all, index},
                 std::bind_front(&RunDatabase::report_once, this));
  });
}

// A sweep at a time, so that other commands never find the index empty.
void RunDatabase::rebuild() {
  with_recovery([this] {
    db_ = open_repaired_index(root_);
    read_sweeps(true);
  });
}

std::vector<Run> RunDatabase::runs(const std::string& sweep, std::optional<int> index) {
  return ask([&] {
    SQLite::Statement keys(
        *db_, fmt::format("SELECT number, idx FROM sweep_rows JOIN run_rows ON sweep = number "
                          "WHERE {} AND ?2 IN (idx, -1) ORDER BY created, name, idx",
                          sweep.empty() ? "true" : "name = ?1"));
    SQLite::bind(keys, sweep, index.value_or(-1));
    RunRows rows(*db_, root_);
    std::vector<Run> found;
    while (keys.executeStep()) {
      found.push_back(rows.get(keys.getColumn(0).getInt64(), keys.getColumn(1).getInt()).run);
    }
    return found;
  });
}

Page RunDatabase::query(const Query& query) {
  return ask([&] {
    const Hits hits = search_runs(*db_, query);
    RunRows rows(*db_, root_);
    Page page{.total = hits.total};
    for (const Hit& hit : hits.page) page.runs.push_back(rows.get(hit.sweep, hit.index).run);
    return page;
  });
}

ValueTable RunDatabase::values(const Query& query, std::span<const Column> columns) {
  return ask([&] {
    const Catalog keys = read_catalog(*db_);
    ValueTable table;
    for (const Column& column : columns) table.header.push_back(keys.title(column));
    Hits hits = search_runs(*db_, query, columns);
    table.total = hits.total;
    for (Hit& hit : hits.page) {
      table.rows.push_back(std::move(hit.values));
    }
    return table;
  });
}

ValueTable RunDatabase::sql(const std::string& statement) {
  return ask([&] { return run_select(*db_, statement); });
}

Catalog RunDatabase::catalog() {
  return ask([this] { return read_catalog(*db_); });
}

std::vector<SweepSummary> RunDatabase::sweeps() {
  return ask([this] {
    SQLite::Statement rows(*db_,
                           "SELECT name, created, user, runs, live, succeeded, failed, command "
                           "FROM sweep_rows ORDER BY created DESC, name DESC");
    std::vector<SweepSummary> found;
    while (rows.executeStep()) {
      found.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getDouble(),
                       rows.getColumn(2).getString(), rows.getColumn(3).getInt(),
                       rows.getColumn(4).getInt(), rows.getColumn(5).getInt(),
                       rows.getColumn(6).getInt(), rows.getColumn(7).getString()});
    }
    return found;
  });
}

std::vector<std::string> RunDatabase::first_column(const char* sql, const std::string& argument) {
  return ask([&] {
    SQLite::Statement rows(*db_, sql);
    if (rows.getBindParameterCount() > 0) rows.bind(1, argument);
    std::vector<std::string> found;
    while (rows.executeStep()) found.push_back(rows.getColumn(0).getString());
    return found;
  });
}

std::set<std::string> RunDatabase::succeeded_fingerprints() {
  const auto found = first_column("SELECT fingerprint FROM run_rows WHERE status = 'succeeded'");
  return {found.begin(), found.end()};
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
  if (!path.empty() && path.find_first_not_of("0123456789abcdef") == std::string::npos) {
    const auto jobs =
        first_column("SELECT run FROM runs WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 4", path);
    refuse_if_ambiguous(name, jobs);
    if (!jobs.empty()) path = jobs.front();
  }
  // A path to the directory, as a shell completes it, is as good as the name.
  const job::Path given(path);
  const auto index = config::parse_index(given.filename().string());
  if (!given.has_parent_path() || !index) return {{root_ / find_sweep(given.filename())}};
  const std::string sweep = find_sweep(given.parent_path().filename());
  if (*index > INT_MAX || runs(sweep, static_cast<int>(*index)).empty()) {
    throw UsageError(
        fmt::format("sweep {} has no job {}. See 'xrun show {}'.", sweep, *index, sweep));
  }
  return {{root_ / sweep}, static_cast<int>(*index)};
}

std::string RunDatabase::find_sweep(const std::string& name) {
  const auto sweeps =
      name == "last"
          ? first_column("SELECT name FROM sweep_rows WHERE user = ? ORDER BY created DESC LIMIT 1",
                         launchers::user_name())
          : first_column(
                "SELECT name FROM sweep_rows WHERE ?1 != '' AND instr(name, ?1) "
                "ORDER BY name != ?1 LIMIT 4",
                name);
  if (sweeps.empty()) {
    throw UsageError(
        fmt::format("there is no run or sweep '{}' in {}. See 'xrun ls', or give --root.", name,
                    root_.string()));
  }
  if (sweeps.front() != name) refuse_if_ambiguous(name, sweeps);
  return sweeps.front();
}

}  // namespace xrun::runner
