#include "job/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "job/repeats.hpp"

namespace xrun::job {
namespace {

// A numeric dimension on the scale that is sampled evenly. Integers get half a step at each end, so
// that the first and the last are as likely as their neighbours.
class Scale {
 public:
  explicit Scale(const Dimension& dimension) : is_logarithmic_(dimension.is_logarithmic) {
    const double margin = dimension.kind == Dimension::Kind::integer ? 0.5 : 0;
    start_ = warp(dimension.low - margin);
    width_ = warp(dimension.high + margin) - start_;
  }

  double position_of(double value) const {
    return width_ > 0 ? (warp(value) - start_) / width_ : 0.5;
  }
  double value_at(double position) const {
    const double warped = start_ + (position * width_);
    return is_logarithmic_ ? std::exp(warped) : warped;
  }

 private:
  double warp(double value) const { return is_logarithmic_ ? std::log(value) : value; }

  bool is_logarithmic_;
  double start_;
  double width_;
};

// Returns the value at a position, rounded to the fewest digits that keep it near that position.
double real_at(const Dimension& dimension, double position) {
  const Scale scale(dimension);
  const double exact = std::clamp(scale.value_at(position), dimension.low, dimension.high);
  for (int digits = 3; digits < 17; ++digits) {
    const double value = std::strtod(fmt::format("{:.{}g}", exact, digits).c_str(), nullptr);
    const bool is_inside = value >= dimension.low && value <= dimension.high;
    if (is_inside && std::abs(scale.position_of(value) - position) < 1e-5) return value;
  }
  return exact;
}

Dimension dimension_of(config::Override override) {
  using Sweep = config::Space::Kind;
  config::Space& sweep = *override.sweep;
  Dimension dimension{.key = override.left_side(),
                      .is_logarithmic = std::ranges::find(sweep.tags, "log") != sweep.tags.end()};
  if (sweep.kind == Sweep::interval) {
    dimension.kind = sweep.start.is_int() ? Dimension::Kind::integer : Dimension::Kind::real;
    dimension.low = sweep.start.as_double();
    dimension.high = sweep.stop.as_double();
    if (!std::isfinite(dimension.high - dimension.low) || dimension.low > dimension.high) {
      override.place.fail("an interval needs finite ends, the lower one first.");
    }
    if (dimension.is_logarithmic && dimension.low <= 0) {
      override.place.fail("an interval with the tag 'log' must lie above 0.");
    }
    return dimension;
  }
  if (dimension.is_logarithmic) {
    override.place.fail("the tag 'log' needs an interval, as in tag(log,int(interval(1,1024))).");
  }
  dimension.kind =
      sweep.kind == Sweep::range ? Dimension::Kind::ordered : Dimension::Kind::unordered;
  sweep.shuffled = false;
  const config::Sweep grid({true, {override}});
  if (grid.size() == 0) override.place.fail("this sweep has no values to draw from.");
  for (std::size_t i = 0; i < grid.size(); ++i) dimension.options.push_back(grid.overrides(i));
  return dimension;
}

bool has_all(const Overrides& overrides, const Overrides& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& line) {
    return std::ranges::find(overrides, line) != overrides.end();
  });
}

config::Value stored_lists(const std::vector<Overrides>& lists) {
  config::Value::List stored;
  std::ranges::transform(lists, std::back_inserter(stored), stored_lines);
  return config::Value(stored);
}

// A list that the file lacks is empty.
std::vector<Overrides> lists_of(const config::Value* stored) {
  std::vector<Overrides> lists;
  if (stored) std::ranges::transform(stored->as_list(), std::back_inserter(lists), lines_of);
  return lists;
}

}  // namespace

Overrides operator+(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Overrides> product(const std::vector<Overrides>& first,
                               const std::vector<Overrides>& second) {
  std::vector<Overrides> all;
  for (const Overrides& head : first) {
    for (const Overrides& tail : second) all.push_back(head + tail);
  }
  return all;
}

config::Value stored_lines(const Overrides& lines) {
  return config::Value(config::Value::List(lines.begin(), lines.end()));
}

Overrides lines_of(const config::Value& list) {
  Overrides lines;
  for (const config::Value& line : list.as_list()) lines.push_back(line.as_string());
  return lines;
}

std::vector<std::string> Dimension::keys() const {
  std::vector<std::string> all = overrides_at(0);
  std::ranges::transform(all, all.begin(), key_of);
  return all;
}

std::size_t Dimension::levels() const {
  return kind == Kind::integer ? static_cast<std::size_t>(high - low) + 1 : options.size();
}

std::size_t Dimension::option_at(double position) const {
  const auto option = static_cast<std::size_t>(position * static_cast<double>(options.size()));
  return std::min(option, options.size() - 1);
}

Overrides Dimension::overrides_at(double position) const {
  if (!options.empty()) return options[option_at(position)];
  const config::Value value =
      kind == Kind::real
          ? config::Value(real_at(*this, position))
          : config::Value(
                std::int64_t{std::llround(std::clamp(Scale(*this).value_at(position), low, high))});
  return {key + "=" + config::Element::of(value).text};
}

double Dimension::position_in(const Overrides& overrides) const {
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (has_all(overrides, options[i])) {
      return (static_cast<double>(i) + 0.5) / static_cast<double>(options.size());
    }
  }
  for (const std::string& line : overrides) {
    if (options.empty() && line.starts_with(key + "=")) {
      return Scale(*this).position_of(std::strtod(&line[key.size() + 1], nullptr));
    }
  }
  return absent;
}

Space Space::of(const config::SearchSpace& overrides) {
  Space space;
  for (const config::Override& override : overrides.overrides) {
    if (override.sweep) {
      space.dimensions.push_back(dimension_of(override));
    } else {
      space.fixed.push_back(override.line);
    }
  }
  return space;
}

Space Space::from_stored(const config::Value& stored) {
  Space space;
  for (const config::Value& each : stored.at("dimensions").as_list()) {
    space.dimensions.push_back(
        {static_cast<Dimension::Kind>(each.at("kind").as_int()), each.at("key").as_string(),
         each.at("low").as_double(), each.at("high").as_double(), each.at("log").as_bool(),
         lists_of(&each.at("options")), lists_of(each.child("absent_under"))});
  }
  if (auto lists = lists_of(stored.child("repeats")); !lists.empty())
    space.repeats = std::move(lists);
  return space;
}

config::Value Space::stored() const {
  using config::Value;
  Value::List all;
  for (const Dimension& each : dimensions) {
    all.emplace_back(Value::Map{{"key", each.key},
                                {"kind", static_cast<int>(each.kind)},
                                {"low", each.low},
                                {"high", each.high},
                                {"log", each.is_logarithmic},
                                {"options", stored_lists(each.options)},
                                {"absent_under", stored_lists(each.absent_under)}});
  }
  return Value(Value::Map{{"dimensions", Value(all)}, {"repeats", stored_lists(repeats)}});
}

Overrides Space::overrides_at(const Point& point) const {
  Overrides all;
  for (std::size_t i = 0; i < dimensions.size(); ++i)
    all = std::move(all) + dimensions[i].overrides_at(std::max(point[i], 0.0));
  Overrides present = all;
  const auto is_chosen = [&](const Overrides& groups) { return has_all(all, groups); };
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    if (std::ranges::none_of(dimensions[i].absent_under, is_chosen)) continue;
    for (const std::string& line : dimensions[i].overrides_at(std::max(point[i], 0.0)))
      std::erase(present, line);
  }
  return present;
}

Point Space::point_of(const Overrides& overrides) const {
  Point point;
  point.reserve(dimensions.size());
  for (const Dimension& dimension : dimensions) point.push_back(dimension.position_in(overrides));
  return point;
}

}  // namespace xrun::job
