#include "results/curves/summaries.hpp"

#include <algorithm>
#include <utility>

#include "job/json.hpp"
#include "job/metrics/reader.hpp"
#include "job/metrics/series_set.hpp"
#include "results/curves/curve.hpp"
#include "results/curves/spill_file.hpp"

namespace xrun::results {
namespace {

using Tallies = job::SeriesSet<job::Tally>;
using StepByWriterAndKey = std::map<std::pair<std::string, std::string>, std::int64_t>;

// Calls `visit` with all that has to be stored of a series.
template <class Entry, class Visit>
void for_each_fact(Entry& entry, Visit visit) {
  auto& head = entry.head;
  auto& summary = entry.store.so_far;
  [&](auto&... facts) { (visit(facts), ...); }(
      head.first.step, head.first.value, head.second.step, head.second.value, head.replaced,
      head.end.step, head.end.value, head.first_turn, head.last_turn, head.restarts,
      head.guessed_restarts, head.has_steps, summary.last, summary.min, summary.max,
      summary.last_step, summary.min_step, summary.max_step);
}

// CBOR, unlike JSON, keeps NaN and any bytes.
std::string save(const job::MetricsReader& reader, const Tallies& tallies) {
  job::Json state = job::Json::array({reader.cursor(), tallies.notices});
  for (const auto& [name, writer] : tallies.writers) {
    job::Json& stored = state.emplace_back(job::Json::array({name, writer.turns, writer.restarts}));
    for (const auto& [key, entry] : writer.series) {
      stored.push_back(key);
      for_each_fact(entry, [&](auto fact) { stored.push_back(fact); });
    }
  }
  std::string bytes;
  job::Json::to_cbor(state, bytes);
  return bytes;
}

// Returns the reader's cursor. If the state is empty or damaged, all is read from the start.
std::string load(const std::string& bytes, Tallies& tallies) try {
  if (bytes.empty()) return "";
  const job::Json state = job::Json::from_cbor(bytes);
  state.at(1).get_to(tallies.notices);
  for (std::size_t i = 2; i < state.size(); ++i) {
    const job::Json& stored = state.at(i);
    Tallies::Writer& writer = tallies.writers[stored.at(0)] = {{}, stored.at(1), stored.at(2)};
    for (std::size_t next = 3; next < stored.size();) {
      Tallies::Entry& entry = writer.series[stored.at(next++)];
      for_each_fact(entry, [&](auto& fact) { stored.at(next++).get_to(fact); });
    }
  }
  return state.at(0);
} catch (const job::Json::exception&) {
  tallies = Tallies();
  return "";
}

// Tallies the points below a step, and sends the others to the file.
struct SpillingTally {
  SpillFile* file = nullptr;
  std::int64_t series = 0;
  std::optional<std::int64_t> spill_from;
  job::Tally below;

  void put(job::SeriesPoint point) {
    if (!spill_from || point.step < *spill_from) return below.put(point);
    file->put(series, point);
  }

  void drop_from(std::int64_t step) {
    below.drop_from(step);
    if (spill_from) file->drop_from(series, step);
  }

  job::Tally whole() const {
    job::Tally all = below;
    if (!spill_from) return all;
    for (auto next = file->points(series); const auto point = next();) all.so_far.add(*point);
    return all;
  }
};

Tallies tally_all(job::MetricsReader& reader, const StepByWriterAndKey& spill_from,
                  const job::History* history) try {
  SpillFile file;
  std::int64_t count = 0;
  job::SeriesSet<SpillingTally> spilling([&](std::string_view writer, std::string_view key) {
    const auto from = spill_from.find({std::string(writer), std::string(key)});
    return SpillingTally{&file, ++count,
                         from == spill_from.end() ? std::nullopt : std::optional(from->second)};
  });
  reader.read([&](const job::MetricPoint& point) { spilling.add(point); }, history);
  Tallies tallies;
  tallies.notices = spilling.notices;
  for (const auto& [name, writer] : spilling.writers) {
    Tallies::Writer& copy = tallies.writers[name] = {{}, writer.turns, writer.restarts};
    for (const auto& [key, entry] : writer.series)
      copy.series[key] = {entry.head, entry.store.whole()};
  }
  return tallies;
} catch (const SQLite::Exception& failure) {
  SpillFile::fail(failure);
}

// Notes from which step each series that is not exact has to be read again. Says if there is any.
bool find_inexact(const Tallies& tallies, StepByWriterAndKey& spill_from) {
  bool has_any = false;
  for (const auto& [name, writer] : tallies.writers) {
    for (const auto& [key, entry] : writer.series) {
      if (entry.store.is_exact) continue;
      spill_from[{name, key}] = entry.store.went_back_to;
      has_any = true;
    }
  }
  return has_any;
}

}  // namespace

std::vector<std::string> update_summaries(const job::JobDir& dir, MetricSummaries& summaries,
                                          std::string& cursor, const job::History* history) {
  Tallies tallies;
  job::MetricsReader reader(dir, load(cursor, tallies));
  reader.read([&](const job::MetricPoint& point) { tallies.add(point); }, history);
  // A second round is needed if the points before the cursor went further back than the new ones.
  for (StepByWriterAndKey spill_from; find_inexact(tallies, spill_from);) {
    reader = job::MetricsReader(dir);
    tallies = tally_all(reader, spill_from, history);
  }
  auto [named, notices] = tallies.named();
  notices.insert(notices.end(), reader.notices().begin(), reader.notices().end());
  std::string state = save(reader, tallies);
  if (state == cursor) return notices;

  summaries.clear();
  std::vector<std::string> means;
  for (const auto& [name, members] : named) {
    summaries.try_emplace(summaries.end(), name, members.front()->summary());
    if (members.size() > 1) means.push_back(name);
  }
  if (!means.empty()) {
    CurveReader curves(dir.path, means);
    curves.update();
    for (const std::string& name : means) {
      summaries[name] = job::SeriesSummary::of(curves.points(name));
      summaries[name].repeats = static_cast<int>(named[name].size());
    }
  }
  cursor = std::move(state);
  return notices;
}

}  // namespace xrun::results
