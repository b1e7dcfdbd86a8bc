#include "job/metrics/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <set>

#include "base/text.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

// One curve of a key, which several logs may hold.
struct Curve {
  std::vector<std::string> path;  // of its best log's writer
  std::size_t series = 0;         // the one that has got furthest
};

std::ptrdiff_t format_of(std::string_view writer) {
  const auto& names = MetricsLog::format_names;
  return std::ranges::find(names, writer.substr(writer.rfind('/') + 1)) - names.begin();
}

// An event file has floats of 32 bits, and text is often rounded.
bool is_about(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= 1e-3 * std::min(std::abs(a), std::abs(b));
}

bool counts_its_own_steps(const SeriesFacts& series) {
  return series.writer.ends_with("wandb") || series.writer.ends_with("mlflow") ||
         series.writer == "output";
}

// Loggers flush at different times, so one may lack the points at either end.
bool is_same_curve(const SeriesFacts& a, const SeriesFacts& b) {
  const bool go_on_alike = a.second.step == INT64_MIN || b.second.step == INT64_MIN ||
                           is_about(a.second.value, b.second.value);
  if (counts_its_own_steps(a) || counts_its_own_steps(b))
    return (is_about(a.first.value, b.first.value) && go_on_alike) ||
           is_about(a.last.value, b.last.value);
  const bool start_together = a.first.step == b.first.step;
  const bool end_together = a.last.step == b.last.step;
  return (start_together || end_together) &&
         (!start_together || (is_about(a.first.value, b.first.value) &&
                              (go_on_alike || a.second.step != b.second.step))) &&
         (!end_together || is_about(a.last.value, b.last.value));
}

// Lightning's loggers make a folder for each Trainer, even for one that goes on with an earlier
// one's weights. The bridge has the same points, and knows which Trainers are repeats.
void drop_lightnings_loggers(std::span<const SeriesFacts> all, std::vector<std::size_t>& places) {
  std::optional<std::int64_t> first;
  for (const std::size_t place : places) {
    if (all[place].writer.ends_with("/lightning"))
      first = std::min(first.value_or(INT64_MAX), all[place].first.step);
  }
  std::erase_if(places, [&](std::size_t place) {
    const SeriesFacts& log = all[place];
    // An attempt that ran without the bridge has only the logger's points.
    const bool has_more =
        first && log.restarts > 0 && log.first.step < *first && log.last.step >= *first;
    return first && contains(log.writer, "version_") && !has_more;
  });
}

// Each curve takes at most one series of each format, since a format's logs are never copies.
std::vector<Curve> curves_of(std::span<const SeriesFacts> all, std::vector<std::size_t> places) {
  const auto format = [&](std::size_t place) { return format_of(all[place].writer); };
  const auto progress = [&](std::size_t at) {
    return std::pair(all[at].restarts, all[at].last.step);
  };
  drop_lightnings_loggers(all, places);
  std::ranges::stable_sort(places, {}, format);
  std::vector<Curve> curves;
  std::list<std::size_t> unmatched;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::size_t place = places[i];
    if (i > 0 && format(place) != format(places[i - 1])) {
      unmatched.clear();
      for (std::size_t curve = 0; curve < curves.size(); ++curve) unmatched.push_back(curve);
    }
    const auto match = std::ranges::find_if(unmatched, [&](std::size_t curve) {
      return is_same_curve(all[curves[curve].series], all[place]);
    });
    if (match == unmatched.end()) {
      curves.push_back({split(all[place].writer, '/'), place});
      continue;
    }
    std::size_t& series = curves[*match].series;
    if (progress(place) > progress(series)) series = place;
    unmatched.erase(match);
  }
  return curves;
}

// Takes the parts that all paths share off both ends, and leaves at least one.
void shorten_paths(std::vector<Curve>& curves) {
  std::set<std::vector<std::string>> folders;
  for (const Curve& curve : curves) folders.emplace(curve.path.begin(), curve.path.end() - 1);
  if (folders.size() == curves.size() && !folders.begin()->empty()) {
    for (Curve& curve : curves) curve.path.pop_back();
  }
  if (curves.size() == 1) return;
  for (const bool at_front : {true, false}) {
    const auto outer = [at_front](Curve& curve) {
      return at_front ? curve.path.begin() : curve.path.end() - 1;
    };
    const auto shares_it = [&](Curve& curve) {
      return curve.path.size() > 1 && *outer(curve) == *outer(curves.front());
    };
    while (std::ranges::all_of(curves, shares_it)) {
      for (Curve& curve : curves) curve.path.erase(outer(curve));
    }
  }
}

// Takes out the stages that the bridge has set apart, unless the key has no other curve.
std::vector<Curve> take_stages(std::vector<Curve>& curves) {
  const auto is_no_stage = [](const Curve& curve) {
    return curve.path.back() != "lightning" || !curve.path.front().starts_with("stage");
  };
  const auto found = std::ranges::stable_partition(curves, is_no_stage);
  if (found.size() == curves.size()) return {};
  std::vector<Curve> stages(found.begin(), found.end());
  curves.erase(found.begin(), found.end());
  return stages;
}

bool are_repeats(const std::vector<Curve>& curves) {
  std::set<std::string> shapes;
  for (const Curve& curve : curves) {
    std::string shape;
    for (const char c : join(curve.path, "/")) {
      if (!is_digit(c) || !shape.ends_with('0')) shape += is_digit(c) ? '0' : c;
    }
    shapes.insert(shape);
  }
  return shapes.size() == 1;
}

}  // namespace

ByKey<std::vector<std::size_t>> name_series(std::span<const SeriesFacts> all,
                                            std::vector<std::string>& notices) {
  std::map<std::string_view, std::vector<std::size_t>> by_key;
  for (std::size_t place = 0; place < all.size(); ++place) by_key[all[place].key].push_back(place);
  ByKey<std::vector<std::size_t>> names;
  bool has_told = false;
  for (const auto& [key, places] : by_key) {
    if (places.size() == 1) {
      entry_of(names, key) = places;
      continue;
    }
    std::vector<Curve> curves = curves_of(all, places);
    const auto name_apart = [&, &own_key = key](const std::string& folder, const Curve& curve) {
      std::string name = fmt::format("{}/{}", folder, own_key);
      while (by_key.contains(name) || names.contains(name)) name.insert(0, "./");
      names[name] = {curve.series};
      return name;
    };
    for (const Curve& stage : take_stages(curves)) name_apart(stage.path.front(), stage);
    const auto owner = std::ranges::find_if(
        curves, [&](const Curve& curve) { return curves.size() == 1 || curve.path.size() == 1; });
    const bool has_owner = owner != curves.end();
    if (has_owner) {
      entry_of(names, key) = {owner->series};
      curves.erase(owner);
    }
    if (curves.empty()) continue;
    shorten_paths(curves);
    const bool has_mean = !has_owner && are_repeats(curves);
    std::vector<std::string> own_names;
    for (const Curve& curve : curves) {
      own_names.push_back(name_apart(join(curve.path, "/"), curve));
      if (has_mean) entry_of(names, key).push_back(curve.series);
    }
    if (has_owner || has_mean || std::exchange(has_told, true)) continue;
    notices.push_back(fmt::format("several logs have '{}', so it has no one value. Name one of {}",
                                  key, abbreviate(join(own_names, ", "))));
  }
  return names;
}

}  // namespace xrun::job
