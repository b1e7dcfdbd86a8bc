// The training loop of one rank, from its start to its test and its report.

#include "xrun/trainer/program.hpp"

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <optional>
#include <ranges>

#include "trainer/checkpoint/checkpoints.hpp"
#include "trainer/checkpoint/weights.hpp"
#include "trainer/metrics_log.hpp"
#include "trainer/rank_process.hpp"
#include "trainer/stepper.hpp"
#include "trainer/supervision.hpp"
#include "xrun/config/json.hpp"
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

// Throws unless the loss called `name` is finite at that step.
void require_finite_loss(std::string_view name, double loss, std::int64_t step) {
  if (std::isfinite(loss)) return;
  throw Error(fmt::format("{} is {} at step {}; lower lr, set trainer.clip_norm, or check the data",
                          name, std::isnan(loss) ? "NaN" : "infinite", step));
}

// Gathers the outcomes of steps. They stay on the device until read(), so that a GPU is waited for
// only when something is to be logged or saved.
class TrainingMeter {
 public:
  // `outcome` is from Stepper::take(), and `step` counts from 1.
  void add(at::Tensor outcome, std::int64_t step, std::int64_t samples) {
    unread_outcomes_.push_back(std::move(outcome));
    unread_steps_.push_back({step, samples});
  }

  // Throws at the first loss that is not finite.
  void read() {
    if (unread_steps_.empty()) return;
    const auto outcomes = at::cat(unread_outcomes_).cpu();
    const auto* outcome = outcomes.const_data_ptr<float>();
    for (const auto& step : unread_steps_) {
      require_finite_loss("train/loss", outcome[Stepper::kLoss], step.number);
      loss_sum_ += outcome[Stepper::kLoss] * static_cast<double>(step.samples);
      samples_ += static_cast<double>(step.samples);
      stop_agreed_ |= outcome[Stepper::kStopVotes] > 0;
      outcome += Stepper::kOutcomes;
    }
    unread_outcomes_.clear();
    unread_steps_.clear();
  }

  // Whether a step that was read had a vote to stop.
  bool stop_agreed() const { return stop_agreed_; }
  // The mean loss and the speed over the steps read since the last call.
  Metrics take_metrics() {
    const auto now = std::chrono::steady_clock::now();
    const auto seconds = std::chrono::duration<double>(now - std::exchange(since_, now)).count();
    const auto samples = std::exchange(samples_, 0);
    return {{"train/loss", std::exchange(loss_sum_, 0) / samples},
            {"train/samples_per_second", samples / seconds}};
  }

 private:
  struct Step {
    std::int64_t number;
    std::int64_t samples;
  };

  std::vector<at::Tensor> unread_outcomes_;
  std::vector<Step> unread_steps_;
  double loss_sum_ = 0;
  double samples_ = 0;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  bool stop_agreed_ = false;
};

// One rank's training loop. Every member function is collective, except replica() and samples().
class Trainer {
 public:
  // Begins at the output directory's newest checkpoint, if there is one.
  Trainer(const Settings& config, const Catalog& catalog, const RankEnv& env, Group& group)
      : options_{config},
        group_(group),
        loader_threads_(options_.loader_threads.value_or(
            group.device().is_cpu() ? 2 : std::clamp(env.cores(), 2, 16))),
        task_(make_task(config, catalog, options_.seed)),
        duration_(plan_duration(options_, task_->data())),
        schedule_(catalog.schedules.make(config.section("schedule"), duration_)),
        replica_(task_->model(), group.device()),
        optimizer_(catalog.optimizers.make(config.section("optimizer"), replica_)),
        stepper_(options_, *task_, replica_, *optimizer_, group),
        checkpoints_(job::JobDir{env.output_dir}.checkpoints(), task_->data(), replica_,
                     *optimizer_, group),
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

  // Returns false if the ranks agreed to stop early. Whatever was trained is then saved.
  bool fit() {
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

  // Loads the best checkpoint into the model first. Returns false if the ranks agreed to stop.
  bool test() {
    const auto& split = task_->data().test;
    if (split.size() == 0) return true;
    checkpoints_.load_best(progress_);
    const auto metrics = evaluate_split(split, "test");
    if (metrics) log(*metrics);
    return metrics.has_value();
  }

  const Replica& replica() const { return replica_; }
  // How many samples this process has trained on.
  std::int64_t samples() const { return stepper_.samples(); }

 private:
  bool is_finished() const {
    return progress_.epoch * duration_.steps_per_epoch >= duration_.steps ||
           progress_.epochs_without_gain >= options_.patience;
  }

  bool train_epoch() {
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
        tell_if_starved(loader);
      }
      if (saves && !meter.stop_agreed()) checkpoints_.save_last(progress_);
    }
    return !meter.stop_agreed();
  }

  void tell_if_starved(const Loader& loader) {
    constexpr double too_much = 0.3;
    const double share = loader.share_of_waiting();
    if (!log_ || share < too_much || std::exchange(has_told_of_waiting_, true)) return;
    notice(fmt::format(
        "training waits for data {:.0f}% of the time, with {} loader thread(s); raise "
        "launcher.cpus_per_proc and trainer.loader_threads, or move the data to a faster disk",
        100 * share, loader_threads_));
  }

  bool finish_epoch() {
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

  std::optional<Metrics> evaluate_split(const Split& split, std::string_view name) {
    auto loader = load(split, std::nullopt, 0);
    auto metrics = evaluate(*task_, loader, group_, options_.bf16, name);
    const auto loss = fmt::format("{}/loss", name);
    if (metrics) require_finite_loss(loss, metrics->at(loss), progress_.step);
    return metrics;
  }

  Loader load(const Split& split, std::optional<Epoch> epoch, std::int64_t first_batch) const {
    return Loader(task_->data(), *split.dataset,
                  Sampler(split.indices, epoch, options_.batch_size, group_.rank(), group_.size()),
                  first_batch, group_.device(), loader_threads_);
  }

  void log(const Metrics& metrics) {
    if (!log_) return;
    const auto epoch = (progress_.step + duration_.steps_per_epoch - 1) / duration_.steps_per_epoch;
    const auto done =
        is_finished() ? 1
                      : static_cast<double>(progress_.step) / static_cast<double>(duration_.steps);
    log_->write({progress_.step, epoch, done}, metrics);
  }

  Options options_;
  Group& group_;
  std::int64_t loader_threads_;
  bool has_told_of_waiting_ = false;
  std::unique_ptr<Task> task_;
  Duration duration_;
  Schedule schedule_;
  Replica replica_;
  std::unique_ptr<Optimizer> optimizer_;
  Stepper stepper_;
  Checkpoints checkpoints_;
  Progress progress_;
  std::optional<MetricsLog> log_;  // only on rank 0
};

// Every step frees and allocates the same large blocks. Left to itself, glibc gives them back to
// the kernel each time, and the next step pays a fault for every page.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

void write_report(const RankEnv& env, const Group& group, std::int64_t samples,
                  const std::string& hash) {
  if (env.report.empty()) return;
  const config::Value report(config::Value::Map{{"device", group.device().str()},
                                                {"backend", group.backend()},
                                                {"samples", samples},
                                                {"param_hash", hash}});
  write_atomically(env.report, config::to_json(report) + '\n');
}

// `xrun train` gives such a job no GPU, but `xrun run` knows nothing of a user's own trainer.
bool stays_on_cpu(const Settings& config, const RankEnv& env) {
  if (env.gpus_per_proc == 0 || !config.has("trainer.accelerator")) return false;
  const std::string wanted = config.text("trainer.accelerator");
  if (wanted != "auto" || has_nccl()) return wanted == "cpu";
  if (env.rank == 0)
    notice("this is a CPU build, so it trains on the CPU (trainer.accelerator=auto)");
  return true;
}

int train(const Catalog& catalog, std::unique_ptr<Group>& group, std::optional<Trainer>& trainer) {
  auto env = RankEnv::read();
  start_heartbeat(env.heartbeat);
  const Settings config(env.config);
  if (stays_on_cpu(config, env)) env.gpus_per_proc = 0;
  const auto device = choose_device(env);
  choose_kernels(config.has("trainer.deterministic") && config.flag("trainer.deterministic"));
  const c10::DeviceGuard on_device(device);
  group = connect(config.section("trainer"), env, device);
  trainer.emplace(config, catalog, env, *group);

  defer_stop_signals();
  const bool fitted = trainer->fit();
  const auto hash = trainer->replica().hash();
  write_report(env, *group, trainer->samples(), hash);
  if (!group->all_agree(hash)) {
    throw Error("the ranks' models differ after training; `xrun show` has each one's param_hash");
  }
  const bool tested = fitted && trainer->test();
  group->close();
  return tested ? EXIT_SUCCESS : kStoppedStatus;
}

}  // namespace

void run_program(const Catalog& catalog) {
  keep_freed_memory();
  std::unique_ptr<Group> group;
  std::optional<Trainer> trainer;
  run_rank([&] { return train(catalog, group, trainer); });
}

}  // namespace xrun::trainer
