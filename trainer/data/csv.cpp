#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "trainer/built_in.hpp"
#include "trainer/data/csv_table.hpp"
#include "trainer/files.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

CsvFormat read_format(const Settings& settings) {
  CsvFormat format;
  if (settings.has("separator")) {
    const auto text = settings.text("separator");
    if (text.size() != 1 && text != "tab") settings.reject("separator", "one character, or tab");
    format.separator = text == "tab" ? '\t' : text[0];
  }
  if (settings.has("decimal")) {
    format.decimal_mark = settings.choice("decimal", {"point", "comma"}) == "point" ? '.' : ',';
  }
  if (settings.has("header")) format.has_header = settings.flag("header");
  if (settings.has("encoding")) format.encoding = settings.text("encoding");
  return format;
}

std::set<std::string> listed_columns(const CsvTable& table, const Settings& settings,
                                     const std::string& key) {
  std::set<std::string> columns;
  for (const auto& name : settings.texts(key)) columns.insert(table.find(name, "data." + key));
  return columns;
}

struct Categories {
  std::vector<std::string> names;  // sorted
  std::vector<std::int64_t> of_row;
};

template <class Cell>
Categories categorize(const std::vector<Cell>& cells) {
  const std::set<Cell> unique(cells.begin(), cells.end());
  const std::vector<Cell> sorted(unique.begin(), unique.end());
  Categories categories;
  for (const auto& cell : sorted) categories.names.push_back(fmt::format("{}", cell));
  for (const auto& cell : cells) {
    categories.of_row.push_back(std::ranges::lower_bound(sorted, cell) - sorted.begin());
  }
  return categories;
}

Categories read_classes(const CsvTable& table, const std::string& column) {
  if (!table.is_numeric(column)) return categorize(table.labels(column));
  const auto numbers = table.numbers(column, "");
  const auto fractional =
      std::ranges::find_if(numbers, [](double x) { return x != std::floor(x); });
  if (fractional != numbers.end()) {
    table.reject(fractional - numbers.begin(), column,
                 fmt::format("has {}, which is no class; set data.objective=regression, or name "
                             "another column as data.target",
                             *fractional));
  }
  return categorize(numbers);
}

// Names, dates and amounts are different in nearly every row, and teach a model nothing as labels.
void require_repeats(const Categories& categories, const CsvTable& table, const std::string& column,
                     std::string_view remedy) {
  const auto count = categories.names.size();
  if (count > 20 && count > table.size() / 2) {
    table.reject(
        0, column,
        fmt::format("has {} different values in {} rows, which are too many for labels; {}", count,
                    table.size(), remedy));
  }
}

// A column of the model's inputs or targets, which gets (value - mean) / deviation.
struct Feature {
  std::string name;
  std::vector<double> values;
  double mean = 0;
  double deviation = 1;

  // Only the training rows count, so that the others tell the model nothing.
  Feature& standardize(const Split& train) {
    const auto count = static_cast<double>(std::max<std::int64_t>(1, train.size()));
    double sum = 0;
    for (const auto row : train.indices) sum += values[row];
    mean = sum / count;
    double squares = 0;
    for (const auto row : train.indices) squares += (values[row] - mean) * (values[row] - mean);
    const double spread = std::sqrt(squares / count);
    deviation = spread > 1e-12 * std::abs(mean) ? spread : 1;  // 1 for a constant
    return *this;
  }

  config::Value describe() const {
    return config::Value(config::Value::Map{{"name", name}, {"mean", mean}, {"std", deviation}});
  }
};

std::vector<Feature> read_features(const CsvTable& table, const Settings& settings,
                                   const std::string& target, const Split& train) {
  const auto ignored = listed_columns(table, settings, "ignore");
  const auto categorical = listed_columns(table, settings, "categorical");
  std::vector<Feature> features;
  for (const auto& column : table.names()) {
    if (column == target || ignored.contains(column)) continue;
    if (!categorical.contains(column)) {
      features.push_back({column, table.numbers(column,
                                                "correct it, or list the column in "
                                                "data.categorical or data.ignore")});
      features.back().standardize(train);
      continue;
    }
    const auto categories = categorize(table.labels(column));
    require_repeats(categories, table, column, "move it from data.categorical to data.ignore");
    for (std::int64_t category = 0; const auto& name : categories.names) {
      auto& values = features.emplace_back(fmt::format("{}={}", column, name)).values;
      for (const auto found : categories.of_row) values.push_back(found == category ? 1 : 0);
      ++category;
    }
  }
  if (features.empty()) throw UsageError("no column is left as an input; check data.ignore");
  return features;
}

std::vector<float> as_rows(const std::vector<Feature>& features) {
  std::vector<float> rows;
  rows.reserve(features.size() * features.front().values.size());
  for (std::size_t row = 0; row < features.front().values.size(); ++row) {
    for (const auto& feature : features) {
      rows.push_back(static_cast<float>((feature.values[row] - feature.mean) / feature.deviation));
    }
  }
  return rows;
}

}  // namespace

Data load_csv(const Settings& settings) {
  const auto path = settings.path("path");
  const CsvTable table(read_decompressed(path), path, read_format(settings));
  Feature target{settings.has("target") ? table.find(settings.text("target"), "data.target")
                                        : table.names().back()};
  Data data{.train = Split::whole(nullptr, static_cast<std::int64_t>(table.size()))};
  std::vector<std::int64_t> labels(table.size());
  if (settings.choice("objective", {"classification", "regression"}) == "classification") {
    auto classes = read_classes(table, target.name);
    require_repeats(classes, table, target.name,
                    "set data.objective=regression, or check data.target");
    if (classes.names.size() < 2) {
      table.reject(0, target.name, "is the same in every row; name another column as data.target");
    }
    data.classes = std::move(classes.names);
    labels = std::move(classes.of_row);
    target.values.assign(labels.begin(), labels.end());
  } else {
    target.values = table.numbers(target.name, "correct it, or set data.objective=classification");
  }
  data.test = data.train.hold_out(settings.fraction("test_fraction"), labels);
  data.val = data.train.hold_out(settings.fraction("val_fraction"), labels);
  if (data.classes.empty()) data.target_unit = target.standardize(data.train).deviation;

  const auto features = read_features(table, settings, target.name, data.train);
  data.input = {std::ssize(features)};
  data.train.dataset = data.val.dataset = data.test.dataset =
      std::make_shared<ArrayDataset>(as_rows(features), as_rows({target}));
  config::Value::List inputs;
  for (const auto& feature : features) inputs.push_back(feature.describe());
  data.description = {{"inputs", config::Value(std::move(inputs))}, {"target", target.describe()}};
  return data;
}

}  // namespace xrun::trainer
