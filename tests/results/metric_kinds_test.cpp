#include "results/metric_kinds.hpp"

#include <gmock/gmock.h>

namespace xrun::results {
namespace {

TEST(MetricKinds, ADirectionComesFromWholeWordsOnly) {
  for (const char* name : {"val/wer", "valLoss", "test_RMSE", "top1_error", "dice_loss",
                           "fid_score", "neg_log_likelihood", "eval_runtime", "cross-entropy"}) {
    EXPECT_EQ(guess_goal(name), Goal::lowest) << name;
  }
  for (const char* name : {"val/acc", "acc@5", "val_f1", "eval_rougeL", "val/mAP50", "mIoU", "R2",
                           "answer_accuracy", "terrain_reward", "eval_samples_per_second"}) {
    EXPECT_EQ(guess_goal(name), Goal::highest) << name;
  }
  for (const char* name : {"power", "lower_bound", "glossary", "accumulated", "sentiment", "return",
                           "loss_scale", "acc_std", "neg_loss", "", "損失"}) {
    EXPECT_EQ(guess_goal(name), std::nullopt) << name;
  }
}

TEST(MetricKinds, ResultsComeBeforeBookkeeping) {
  const std::vector<std::string> ranked{"acc/test",   "eval_f1",    "eval_loss",    "simclr_acc",
                                        "loss_epoch", "value",      "eval_runtime", "lr-Adam",
                                        "total_flos", "train/epoch"};
  EXPECT_EQ(main_metrics({ranked.rbegin(), ranked.rend()}, 100), ranked);
}

}  // namespace
}  // namespace xrun::results
