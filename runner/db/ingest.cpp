#include "runner/db/ingest.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>

#include <cmath>

#include "config/error.hpp"
#include "config/json.hpp"
#include "config/yaml.hpp"
#include "job/json.hpp"
#include "job/metrics.hpp"
#include "job/sweep.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {
namespace {

using job::Json;

template <typename T>
void bind_optional(SQLite::Statement& statement, const char* name, const std::optional<T>& value) {
  value ? statement.bind(name, *value) : statement.bind(name);
}

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

class SweepIngest {
 public:
  SweepIngest(SQLite::Database& db, const job::SweepDir& dir)
      : dir_(dir),
        find_(db,
              "SELECT final_revision, metrics, metrics_cursor, dir FROM run_rows WHERE sweep = ? "
              "AND idx = ?"),
        insert_(db,
                "INSERT INTO run_rows (sweep, idx, id, launcher, fingerprint, overrides, swept, "
                "config) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?)"),
        update_(db,
                "UPDATE run_rows SET dir = :dir, status = :status, attempts = :attempts, "
                "exit_code = :exit_code, failure = :failure, ranks = :ranks, started = :started, "
                "ended = :ended, metrics = :metrics, metrics_cursor = :cursor, "
                "final_revision = :revision WHERE sweep = :sweep AND idx = :idx") {}

  void take(int index, const job::DriverRecord& record, int revision) {
    const job::JobDir dir = dir_.readable(index);
    const std::string relative = dir.path.lexically_relative(dir_.path.parent_path());
    find_.reset();
    SQLite::bind(find_, dir_.name(), index);
    const bool is_known = find_.executeStep();
    const bool is_same_place = is_known && find_.getColumn("dir").getString() == relative;
    if (is_same_place && record.outcome && find_.getColumn("final_revision").getInt() == revision)
      return;
    Json metrics =
        is_same_place ? Json::parse(find_.getColumn("metrics").getString()) : Json::object();
    job::MetricsReader reader(dir,
                              is_same_place ? find_.getColumn("metrics_cursor").getString() : "");
    find_.reset();

    const job::History history = job::read_history(dir);
    reader.read([&](const job::MetricPoint& point) {
      metrics[point.key] =
          std::isfinite(point.value) ? Json(point.value) : Json(std::to_string(point.value));
    });
    if (!is_known) insert(index);
    update_.reset();
    update_.bind(":sweep", dir_.name());
    update_.bind(":idx", index);
    update_.bind(":dir", relative);
    update_.bind(":metrics", json_text(metrics));
    update_.bind(":cursor", reader.cursor());
    update_.bind(":revision", record.outcome ? revision : 0);
    bind_state(job::current_state(record, history), history);
    update_.exec();
  }

 private:
  void insert(int index) {
    const job::JobSpec spec = job::read_spec(dir_.spec(index));
    insert_.reset();
    SQLite::bind(insert_, dir_.name(), index, spec.id, spec.launcher, spec.fingerprint,
                 json_text(spec.overrides), json_text(spec.swept),
                 config::to_json(config::parse_yaml(spec.config, dir_.spec(index).string())));
    insert_.exec();
  }

  void bind_state(const job::Outcome& state, const job::History& history) {
    const bool has_started = !history.attempts.empty();
    const job::Attempt last = has_started ? history.attempts.back() : job::Attempt();
    update_.bind(":status", std::string(job::status_name(state.status)));
    update_.bind(":attempts", static_cast<int>(history.attempts.size()));
    update_.bind(":failure", json_text(state.failure));
    update_.bind(":ranks", json_text(last.ranks));
    bind_optional(update_, ":exit_code", state.exit_code());
    bind_optional(update_, ":started",
                  has_started ? std::optional(history.attempts.front().started) : std::nullopt);
    bind_optional(update_, ":ended", job::has_ended(state.status) ? last.ended : std::nullopt);
  }

  const job::SweepDir& dir_;
  SQLite::Statement find_;
  SQLite::Statement insert_;
  SQLite::Statement update_;
};

}  // namespace

void ingest_sweep(SQLite::Database& db, const job::SweepDir& dir) {
  const job::SweepManifest manifest = job::read_manifest(dir);
  SQLite::Transaction transaction(db, SQLite::TransactionBehavior::IMMEDIATE);
  const auto events_size = static_cast<std::int64_t>(job::size_of(dir.events()));
  job::SweepState state(dir, manifest.jobs);
  std::vector<int> revisions(manifest.jobs);
  for (const int index : state.refresh()) ++revisions[index];
  int unfinished = 0;
  for (int index = 0; index < manifest.jobs; ++index) unfinished += state[index].outcome ? 0 : 1;

  SQLite::Statement upsert(db,
                           "INSERT INTO sweep_rows VALUES (?1, ?2, ?3, ?4, ?5) "
                           "ON CONFLICT DO UPDATE SET events_size = ?4, unfinished = ?5");
  SQLite::bind(upsert, dir.name(), manifest.created, manifest.user, events_size, unfinished);
  upsert.exec();
  {
    SweepIngest ingest(db, dir);
    for (int index = 0; index < manifest.jobs; ++index) {
      try {
        ingest.take(index, state[index], revisions[index]);
      } catch (const Error& error) {
        tell(std::string("left out a run: ") + error.what());
      }
    }
  }
  transaction.commit();
}

}  // namespace xrun::runner
