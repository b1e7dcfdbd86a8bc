#pragma once

#include <set>
#include <utility>

#include "job/metrics/logs.hpp"
#include "job/metrics/names.hpp"
#include "job/metrics/series.hpp"

// The rule that turns logged points into series. The index, charts, searches and the progress
// display all take their values from here.
//
// 1. A series is one key from one writer.
// 2. A point that has no step stands one after the highest step so far, or at 0 if it is the first.
//    TensorBoard and MLflow store such a point at step 0, so there it has none until another step
//    comes.
// 3. A point replaces an earlier one that has the same step.
// 4. From the step at which a later attempt begins, the earlier attempts' points no longer count.
//    TensorBoard's purge step does the same.
namespace xrun::job {

// What the rule has to remember of a series.
struct SeriesHead {
  SeriesPoint first;  // as it was logged
  SeriesPoint second{INT64_MIN};
  int replaced = 0;            // how often one attempt has given a step another value, or gone back
  SeriesPoint end{INT64_MIN};  // no point has a higher step
  std::int64_t first_turn = 0;  // these two count the points of all the writer's keys
  std::int64_t last_turn = 0;
  int restarts = 0;  // as of the latest point
  int guessed_restarts = 0;
  bool has_steps = false;
};

// All series of a job. A Store has put(), drop_from() and summary(), as Tally and Series do.
template <class Store>
class SeriesSet {
 public:
  struct Entry {
    SeriesHead head;
    Store store;
  };

  struct Writer {
    ByKey<Entry> series;
    std::int64_t turns = 0;
    int restarts = 0;  // of the latest attempt whose first step is known
  };

  struct Named {
    ByKey<std::vector<Store*>> series;  // a name with several is their mean
    std::vector<std::string> notices;
  };

  using MakeStore = std::function<Store(std::string_view writer, std::string_view key)>;

  explicit SeriesSet(MakeStore make_store = [](auto...) { return Store(); })
      : make_store_(std::move(make_store)) {}

  void add(const MetricPoint& point) {
    switch (point.kind) {
      case MetricPoint::Kind::value:
        return add_value(entry_of(writers, point.writer), point);
      case MetricPoint::Kind::purge:
        for (auto& [key, entry] : entry_of(writers, point.writer).series) {
          if (entry.head.has_steps) drop_from(entry, point.step.value_or(0));
        }
        return;
      case MetricPoint::Kind::forget:
        if (!point.writer.empty()) return void(writers.erase(std::string(point.writer)));
        writers.clear();
        return notices.clear();
      case MetricPoint::Kind::notice:
        notices.emplace(point.key);
    }
  }

  // Names the series that have points, as names.hpp says.
  Named named() {
    std::vector<SeriesFacts> facts;
    std::vector<Store*> stores;
    std::set<std::string> repeated;
    for (auto& [name, writer] : writers) {
      for (auto& [key, entry] : writer.series) {
        const SeriesSummary summary = entry.store.summary();
        if (summary.is_empty()) continue;
        facts.push_back({name,
                         key,
                         entry.head.first,
                         {summary.last_step, summary.last},
                         entry.head.restarts,
                         entry.head.second});
        const bool may_repeat = key == "epoch" || name == "output" || is_system_metric(key);
        if (entry.head.replaced > 1 && !may_repeat) repeated.insert(key);
        stores.push_back(&entry.store);
      }
    }
    Named all{.notices = {notices.begin(), notices.end()}};
    if (!repeated.empty()) {
      all.notices.push_back("'" + *repeated.begin() +
                            (repeated.size() > 1 ? "' and others were" : "' was") +
                            " logged again at earlier steps, so values are lost. Give each split "
                            "or fold its own key, and count steps across epochs");
    }
    for (const auto& [name, members] : name_series(facts, all.notices)) {
      auto& own = all.series.try_emplace(all.series.end(), name)->second;
      for (const std::size_t member : members) own.push_back(stores[member]);
    }
    return all;
  }

  ByKey<Writer> writers;
  std::set<std::string> notices;

 private:
  void add_value(Writer& writer, const MetricPoint& point) {
    auto found = writer.series.find(point.key);
    const bool is_new = found == writer.series.end();
    if (is_new) {
      const SeriesHead head{.first_turn = writer.turns + 1, .restarts = point.restarts};
      found =
          writer.series.emplace(point.key, Entry{head, make_store_(point.writer, point.key)}).first;
    }
    Entry& entry = found->second;
    SeriesHead& head = entry.head;
    head.last_turn = ++writer.turns;

    const std::optional<std::int64_t> step = step_of(entry, point);
    const bool is_restart = std::exchange(head.restarts, point.restarts) != point.restarts;
    if (step && is_restart) {
      restart(writer, entry, *step);
    } else if (step && *step < head.end.step && head.guessed_restarts < point.unnoted_restarts) {
      ++head.guessed_restarts;
      drop_from(entry, *step);
    }
    const std::int64_t end = head.end.step;
    const std::int64_t next = end == INT64_MIN ? 0 : end + (end < INT64_MAX ? 1 : 0);
    if (step && !is_restart &&
        (*step < end ||
         (*step == end && point.value != head.end.value && !std::isnan(point.value))))
      ++head.replaced;
    put(entry, {step.value_or(next), point.value});
    if (!is_new && head.second.step == INT64_MIN && head.end.step > head.first.step)
      head.second = head.end;
    if (is_new) head.first = head.end;
  }

  static std::optional<std::int64_t> step_of(Entry& entry, const MetricPoint& point) {
    SeriesHead& head = entry.head;
    if (head.has_steps || !point.step) return point.step;
    const bool starts_at_0 =
        point.writer.ends_with("tensorboard") || point.writer.ends_with("mlflow");
    if (starts_at_0 && point.step == 0) return std::nullopt;
    head.has_steps = true;
    if (starts_at_0 && head.end.step > 0) {  // the points so far were at step 0 after all
      const double value = head.end.value;
      drop_from(entry, 0);
      put(entry, {0, value});
    }
    return point.step;
  }

  // The first curve that an attempt continues tells where it begins. That holds for the writer's
  // other keys too, which the attempt may log much later or never. It does not for a key that ended
  // before this one began, or whose far higher steps show that they count something else.
  static void restart(Writer& writer, Entry& leader, std::int64_t step) {
    const SeriesHead lead = leader.head;
    drop_from(leader, step);
    if (lead.end.step <= lead.first.step) return;
    if (std::exchange(writer.restarts, lead.restarts) == lead.restarts) return;
    for (auto& [key, other] : writer.series) {
      const SeriesHead& head = other.head;
      if (head.has_steps && head.restarts != lead.restarts && head.last_turn > lead.first_turn &&
          head.end.step / 2 <= lead.end.step)
        drop_from(other, step);
    }
  }

  static void put(Entry& entry, SeriesPoint point) {
    if (point.step >= entry.head.end.step) entry.head.end = point;
    entry.store.put(point);
  }

  static void drop_from(Entry& entry, std::int64_t step) {
    if (step > entry.head.end.step) return;
    entry.head.end = {std::max(step, INT64_MIN + 1) - 1, NAN};
    entry.store.drop_from(step);
  }

  MakeStore make_store_;
};

}  // namespace xrun::job
