#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/schedule.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

class Model;
class Optimizer;
class Replica;
class Task;
struct TaskContext;

// Makes the part that a config section asks for with its key `name`.
template <class Product, class... Context>
class Registry {
 public:
  using Factory = std::function<Product(const Settings& section, Context...)>;

  // Replaces any factory of that name.
  void add(const std::string& name, Factory factory) { factories_[name] = std::move(factory); }

  Product make(const Settings& section, Context... context) const {
    std::vector<std::string_view> names;
    names.reserve(factories_.size());
    for (const auto& entry : factories_) names.emplace_back(entry.first);
    return factories_.at(section.choice("name", names))(section, context...);
  }

 private:
  std::map<std::string, Factory> factories_;
};

// The parts that a config can choose from, one registry for each config group. To add your own,
// start from built_in(), and pass the result to run_program(). The parts are declared in task.hpp,
// models.hpp, dataset.hpp, optimizer.hpp and schedule.hpp.
struct Catalog {
  Registry<std::unique_ptr<Task>, const TaskContext&> tasks;
  Registry<std::shared_ptr<Model>, const Data&> models;
  Registry<Data> data;
  Registry<std::unique_ptr<Optimizer>, Replica&> optimizers;
  Registry<Schedule, const Duration&> schedules;

  // Everything that xrun-train has.
  static Catalog built_in();
};

}  // namespace xrun::trainer
