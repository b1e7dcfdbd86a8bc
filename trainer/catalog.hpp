#pragma once

#include <memory>

#include "trainer/data/dataset.hpp"
#include "trainer/registry.hpp"
#include "trainer/schedule.hpp"

namespace xrun::trainer {

class Model;
class Optimizer;
class Replica;
class Task;
struct TaskContext;

// The parts that a config can choose from, one registry for each config group.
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
