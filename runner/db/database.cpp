#include "runner/db/database.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "config/error.hpp"
#include "config/text.hpp"
#include "job/json.hpp"
#include "launchers/system/host.hpp"
#include "launchers/system/process.hpp"
#include "runner/db/ingest.hpp"
#include "runner/db/schema.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {
namespace {

Run run_from_row(const SQLite::Statement& row, const job::Path& root) {
  const auto text = [&](const char* column) { return row.getColumn(column).getString(); };
  const auto json = [&](const char* column) { return job::Json::parse(text(column)); };
  Run run{.id = text("id"),
          .sweep = text("sweep"),
          .index = row.getColumn("idx").getInt(),
          .status = job::parse_status(text("status")).value_or(job::Status::lost),
          .launcher = text("launcher"),
          .dir = root / text("dir"),
          .config = text("config"),
          .attempts = row.getColumn("attempts").getInt()};
  json("overrides").get_to(run.overrides);
  json("swept").get_to(run.swept);
  json("failure").get_to(run.failure);
  json("ranks").get_to(run.ranks);
  const job::Json metrics = json("metrics");
  for (const auto& [name, value] : metrics.items()) {
    run.metrics[name] =
        value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
  }
  if (!row.isColumnNull("exit_code")) run.exit_code = row.getColumn("exit_code").getInt();
  if (!row.isColumnNull("started")) run.started = row.getColumn("started").getDouble();
  if (!row.isColumnNull("ended")) run.ended = row.getColumn("ended").getDouble();
  return run;
}

std::vector<std::string> first_column(SQLite::Database& db, const char* sql,
                                      const std::string& argument) {
  SQLite::Statement query(db, sql);
  query.bind(1, argument);
  std::vector<std::string> values;
  while (query.executeStep()) values.push_back(query.getColumn(0).getString());
  return values;
}

void refuse_if_ambiguous(const std::string& name, const std::vector<std::string>& matches) {
  if (matches.size() < 2) return;
  throw UsageError(fmt::format("'{}' fits more than one: {}. Give more of the name.", name,
                               fmt::join(matches, ", ")));
}

}  // namespace

job::Path runs_root(const std::string& flag) {
  const std::string given = flag.empty() ? launchers::environment_variable("XRUN_ROOT") : flag;
  return (std::filesystem::absolute(given.empty() ? "runs" : given) / "")
      .lexically_normal()
      .parent_path();
}

RunDatabase::RunDatabase(job::Path root) : root_(std::move(root)), db_(open_index(root_)) {}
RunDatabase::~RunDatabase() = default;

void RunDatabase::refresh() {
  std::map<std::string, std::int64_t> known;  // the size of a finished sweep's events, else -1
  SQLite::Statement query(*db_, "SELECT name, iif(unfinished, -1, events_size) FROM sweep_rows");
  while (query.executeStep()) known[query.getColumn(0).getString()] = query.getColumn(1).getInt64();

  std::error_code no_root;
  for (const auto& entry : std::filesystem::directory_iterator(root_, no_root)) {
    const job::SweepDir dir{entry.path()};
    const auto row = known.extract(dir.name());
    if (row && std::cmp_equal(row.mapped(), job::size_of(dir.events()))) continue;
    if (job::size_of(dir.manifest()) > 0) {
      refresh(dir);
    } else if (row) {
      known[dir.name()];
    }
  }
  for (const auto& [gone, size] : known) {
    first_column(*db_, "DELETE FROM sweep_rows WHERE name = ?", gone);
  }
}

void RunDatabase::refresh(const job::SweepDir& sweep) {
  try {
    ingest_sweep(*db_, sweep);
  } catch (const Error& error) {
    tell(std::string("left out a sweep: ") + error.what());
  }
}

void RunDatabase::rebuild() {
  db_->exec("DELETE FROM sweep_rows");
  refresh();
}

std::vector<Run> RunDatabase::runs(const std::string& sweep, std::optional<int> index) {
  SQLite::Statement query(
      *db_, fmt::format("SELECT run_rows.* FROM run_rows JOIN sweep_rows ON sweep = name "
                        "WHERE {} AND ?2 IN (idx, -1) ORDER BY created, sweep, idx",
                        sweep.empty() ? "true" : "sweep = ?1"));
  SQLite::bind(query, sweep, index.value_or(-1));
  std::vector<Run> found;
  while (query.executeStep()) found.push_back(run_from_row(query, root_));
  return found;
}

std::set<std::string> RunDatabase::succeeded_fingerprints() {
  const auto found =
      first_column(*db_, "SELECT fingerprint FROM run_rows WHERE status = ?", "succeeded");
  return {found.begin(), found.end()};
}

std::vector<job::SweepDir> RunDatabase::unfinished_sweeps() {
  SQLite::Statement query(*db_, "SELECT name FROM sweep_rows WHERE unfinished");
  std::vector<job::SweepDir> sweeps;
  while (query.executeStep()) sweeps.push_back({root_ / query.getColumn(0).getString()});
  return sweeps;
}

Selection RunDatabase::select(const std::string& name) {
  std::string path = name;
  while (path.ends_with('/')) path.pop_back();
  if (!path.empty() && path.find_first_not_of("0123456789abcdef") == std::string::npos) {
    const auto jobs = first_column(
        *db_, "SELECT sweep || '/' || idx FROM run_rows WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 4",
        path);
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
          ? first_column(*db_,
                         "SELECT name FROM sweep_rows WHERE user = ? ORDER BY created DESC LIMIT 1",
                         launchers::user_name())
          : first_column(*db_,
                         "SELECT name FROM sweep_rows WHERE ?1 != '' AND instr(name, ?1) ORDER BY "
                         "name != ?1 LIMIT 4",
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
