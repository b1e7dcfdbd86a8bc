#include "trainer/trainer.hpp"

#include <ATen/Context.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "trainer/checkpoint/weights.hpp"
#include "trainer/evaluate.hpp"
#include "trainer/supervision.hpp"
#include "trainer/training_meter.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::trainer {
namespace {

std::unique_ptr<Task> make_task(const Settings& config, const Catalog& catalog, std::int64_t seed) {
  at::manual_seed(seed);
  return catalog.tasks.make(config.section("task"), TaskContext{config, catalog});
}

Duration plan_duration(const Options& options, const Data& data) {
  if (data.train.size() == 0) {
    throw UsageError("no sample is left to train on; lower data.val_fraction or test_fraction");
  }
  const auto batches = (data.train.size() - 1) / options.batch_size + 1;
  const auto steps_per_epoch = (batches - 1) / options.accumulate + 1;
  const auto epochs = std::min(options.epochs, Options::kNever / steps_per_epoch);
  return {steps_per_epoch, std::min(options.max_steps, epochs * steps_per_epoch)};
}

// A checkpoint's place in the data follows from its step, so that must lie in its epoch.
void require_same_epochs(const Progress& progress, const Duration& duration) {
  const auto into_epoch = progress.step - (progress.epoch * duration.steps_per_epoch);
  if (progress.step == duration.steps ||
      (into_epoch >= 0 && into_epoch <= duration.steps_per_epoch))
    return;
  throw UsageError(fmt::format(
      "the checkpoint has done {} epoch(s) in {} steps, but an epoch now has {} steps; restore "
      "batch_size, trainer.accumulate and trainer.max_steps, or start a new run with the "
      "checkpoint as model.weights",
      progress.epoch, progress.step, duration.steps_per_epoch));
}

}  // namespace

Trainer::Trainer(const Settings& config, const Catalog& catalog, const RankEnv& env, Group& group)
    : options_(config),
      group_(group),
      task_(make_task(config, catalog, options_.seed)),
      duration_(plan_duration(options_, task_->data())),
      schedule_(catalog.schedules.make(config.section("schedule"), duration_)),
      replica_(task_->model(), group.device()),
      optimizer_(catalog.optimizers.make(config.section("optimizer"), replica_)),
      stepper_(options_, *task_, replica_, *optimizer_, group),
      checkpoints_(job::JobDir{env.output_dir}.checkpoints(), task_->data(), replica_, *optimizer_,
                   group),
      progress_(checkpoints_.resume()) {
  const auto& data = task_->data();
  const bool is_fresh = progress_.step == 0;
  require_same_epochs(progress_, duration_);
  if (data.val.size() == 0 && options_.patience != Options::kNever) {
    throw UsageError("trainer.patience needs validation samples; raise data.val_fraction");
  }
  if (!group.all_agree(
          fmt::format("{} {} {}", data.train.size(), data.val.size(), data.test.size()))) {
    throw Error("the ranks found different numbers of samples; give every node the same data");
  }
  if (group.rank() == 0) {
    if (is_fresh && config.has("model.weights")) {
      const bool strict = !config.has("model.strict") || config.flag("model.strict");
      load_weights(config.path("model.weights"), replica_.state(), strict);
    }
    log_.emplace(env.metrics, options_.tensorboard ? env.output_dir / "tensorboard" : "",
                 progress_.step);
    std::int64_t parameters = 0;
    for (const auto& parameter : replica_.parameters()) parameters += parameter.tensor.numel();
    notice(fmt::format(
        "{} parameters; {} samples to train, {} to validate, {} to test; {} rank(s), backend {}",
        parameters, data.train.size(), data.val.size(), data.test.size(), group.size(),
        group.backend()));
  }
  replica_.share_state(group);
}

bool Trainer::fit() {
  while (!is_finished()) {
    const bool went_on = train_epoch() && finish_epoch();
    checkpoints_.save_last(progress_);
    if (!went_on) {
      if (log_) notice(fmt::format("stopped after step {}, which is saved", progress_.step));
      return false;
    }
  }
  if (log_ && progress_.step < duration_.steps) {
    notice(fmt::format("stopping early: {} has not improved for {} epoch(s)", options_.monitor,
                       options_.patience));
  }
  return true;
}

bool Trainer::test() {
  const auto& split = task_->data().test;
  if (split.size() == 0) return true;
  checkpoints_.load_best(progress_);
  const auto metrics = evaluate_split(split, "test");
  if (metrics) log(*metrics);
  return metrics.has_value();
}

bool Trainer::is_finished() const {
  return progress_.epoch * duration_.steps_per_epoch >= duration_.steps ||
         progress_.epochs_without_gain >= options_.patience;
}

bool Trainer::train_epoch() {
  const auto first_step = progress_.epoch * duration_.steps_per_epoch;
  const auto end_step = std::min(first_step + duration_.steps_per_epoch, duration_.steps);
  TrainingMeter meter;
  auto loader = load(task_->data().train, Epoch{options_.seed, progress_.epoch},
                     (progress_.step - first_step) * options_.accumulate);
  task_->model().train();
  while (progress_.step < end_step && !meter.stop_agreed()) {
    const auto lr = options_.lr * schedule_(progress_.step);
    const auto samples = loader.samples_in_next(options_.accumulate);
    auto outcome = stepper_.take(loader, progress_.step, lr);
    meter.add(std::move(outcome), ++progress_.step, samples);

    const bool logs = progress_.step % options_.log_every == 0 || progress_.step == end_step;
    const bool saves = progress_.step % options_.checkpoint_every == 0;
    if (logs || saves || group_.device().is_cpu()) meter.read();
    if (logs || meter.stop_agreed()) {
      auto metrics = meter.take_metrics();
      metrics["lr"] = lr;
      log(metrics);
    }
    if (saves && !meter.stop_agreed()) checkpoints_.save_last(progress_);
  }
  return !meter.stop_agreed();
}

bool Trainer::finish_epoch() {
  const auto& split = task_->data().val;
  if (split.size() == 0) {
    ++progress_.epoch;
    return true;
  }
  const auto metrics = evaluate_split(split, "val");
  if (!metrics) return false;
  log(*metrics);
  if (!metrics->contains(options_.monitor)) {
    throw UsageError(fmt::format("trainer.monitor is \"{}\", but must be one of: {}",
                                 options_.monitor, fmt::join(std::views::keys(*metrics), ", ")));
  }
  ++progress_.epoch;
  if (progress_.record(metrics->at(options_.monitor), options_.maximize, options_.keep_best)) {
    checkpoints_.save_best(progress_);
  }
  return true;
}

std::optional<Metrics> Trainer::evaluate_split(const Split& split, std::string_view name) {
  auto loader = load(split, std::nullopt, 0);
  auto metrics = evaluate(*task_, loader, group_, options_.bf16, name);
  const auto loss = fmt::format("{}/loss", name);
  if (metrics) require_finite_loss(loss, metrics->at(loss), progress_.step);
  return metrics;
}

Loader Trainer::load(const Split& split, std::optional<Epoch> epoch,
                     std::int64_t first_batch) const {
  return Loader(task_->data(), *split.dataset,
                Sampler(split.indices, epoch, options_.batch_size, group_.rank(), group_.size()),
                first_batch, group_.device(), options_.loader_threads);
}

void Trainer::log(const Metrics& metrics) {
  if (!log_) return;
  const auto epoch = (progress_.step + duration_.steps_per_epoch - 1) / duration_.steps_per_epoch;
  const auto done =
      is_finished() ? 1
                    : static_cast<double>(progress_.step) / static_cast<double>(duration_.steps);
  log_->write({progress_.step, epoch, done}, metrics);
}

}  // namespace xrun::trainer
