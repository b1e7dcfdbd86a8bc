#include "trainer/options.hpp"

namespace xrun::trainer {
namespace {

std::int64_t count_or_never(const Settings& config, std::string_view key) {
  return config.has(key) ? config.integer(key, 1) : Options::kNever;
}

bool higher_is_better(const Settings& config) {
  const auto mode = config.choice("trainer.mode", {"auto", "min", "max"});
  return mode == "auto" ? config.text("trainer.monitor").ends_with("accuracy") : mode == "max";
}

}  // namespace

Options::Options(const Settings& config)
    : seed(config.integer("seed", 0)),
      batch_size(config.integer("batch_size", 1)),
      lr(config.number("optimizer.lr")),
      epochs(config.integer("trainer.epochs", 0)),
      max_steps(count_or_never(config, "trainer.max_steps")),
      accumulate(config.integer("trainer.accumulate", 1)),
      clip_norm(config.has("trainer.clip_norm") ? config.number("trainer.clip_norm") : 0),
      bf16(config.choice("trainer.precision", {"fp32", "bf16"}) == "bf16"),
      monitor(config.text("trainer.monitor")),
      maximize(higher_is_better(config)),
      patience(count_or_never(config, "trainer.patience")),
      keep_best(config.integer("trainer.keep_best", 0)),
      checkpoint_every(count_or_never(config, "trainer.checkpoint_every")),
      log_every(config.integer("trainer.log_every", 1)),
      tensorboard(config.flag("trainer.tensorboard")),
      loader_threads(config.integer("trainer.loader_threads", 0)),
      bucket_mb(config.number("trainer.bucket_mb")) {}

}  // namespace xrun::trainer
