#include "results/metric_kinds.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "job/metrics/point.hpp"

namespace xrun::results {
namespace {

// In these lists, an entry of two words has a `_` between them.
constexpr std::string_view costs =
    "loss losses err error errors mse rmse mae mape smape msle nll ce bce xent "
    "cross_entropy crossentropy logloss perplexity ppl bpc bpb bpd wer cer ter eer ece fid kid fvd "
    "lpips brier regret cost distance fpr fnr latency runtime time duration";
constexpr std::string_view scores =
    "acc accuracy f_1 fscore f_score precision recall auc auroc auprc ap map iou miou dice "
    "jaccard bleu sacrebleu rouge meteor chrf cider psnr ssim ndcg mrr mcc matthews pearson "
    "pearsonr spearman spearmanr correlation kappa r_2 exact_match likelihood elbo reward success "
    "win_rate sensitivity specificity throughput per_sec per_second";
// With one of these, a name is about a score or a cost, and is not that value itself.
constexpr std::string_view derived = "std stdev var variance scale weight coef count gap diff";
constexpr std::string_view bookkeeping =
    "time runtime duration elapsed seconds sec per_second ms eta timestamp throughput speed fps "
    "flos flops lr learning_rate momentum grad_norm loss_scale memory mem num count params "
    "global_step steps iter iteration tokens_seen samples_seen hp_metric";
constexpr std::string_view validation = "val valid validation eval evaluation dev";

class Name {
 public:
  explicit Name(std::string_view name) : words_(words_of(name)) {}

  bool has(std::string_view list) const {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (is_among(words_[i], list)) return true;
      if (i > 0 && is_among(words_[i - 1] + '_' + words_[i], list)) return true;
    }
    return false;
  }

  // `val_loss_epoch` is a result, and `train/epoch` is not.
  bool counts_progress() const {
    return !words_.empty() && is_among(words_.back(), "epoch epochs step progress") &&
           (words_.size() == 1 || (words_.size() == 2 && has("train trainer current")));
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  std::vector<std::string> words;
  char last = ' ';
  for (const char c : name) {
    const bool is_part = is_letter(c) || is_digit(c) || !is_ascii(c);
    const bool starts_word = last == ' ' || is_digit(c) != is_digit(last) ||
                             (is_small(last) && is_letter(c) && !is_small(c));
    if (is_part && starts_word) words.emplace_back();
    if (is_part) words.back() += c;
    last = is_part ? c : ' ';
  }
  for (std::string& word : words) word = lower_case(word);
  return words;
}

std::optional<Goal> guess_goal(std::string_view name) {
  // These have capitals within one word.
  std::string plain(name);
  for (const char* word : {"mAP", "mIoU", "IoU", "nDCG"})
    plain = replace_all(plain, word, '_' + lower_case(word));
  const Name words(plain);
  // A cost decides, as in `dice_loss` and `precision_error`.
  const bool is_cost = words.has(costs);
  if (words.has(derived) || (!is_cost && !words.has(scores))) return std::nullopt;
  // `neg_log_loss` is a score, but `neg_loss` may be the loss of negative examples.
  if (words.has("neg negative")) {
    if (words.has("likelihood elbo")) return Goal::lowest;
    return std::nullopt;
  }
  return is_cost ? Goal::lowest : Goal::highest;
}

bool is_bookkeeping(std::string_view name) {
  const Name words(name);
  return words.has(bookkeeping) || words.counts_progress();
}

bool is_held_out(std::string_view name) {
  const Name words(name);
  return words.has("test") || words.has(validation);
}

std::vector<std::string> main_metrics(std::vector<std::string> names, std::size_t count) {
  using Order = std::tuple<bool, bool, int, int, std::string>;
  std::vector<Order> ranked;
  for (std::string& name : names) {
    if (name == "progress" || name == "epoch" || job::is_system_metric(name)) continue;
    const Name words(name);
    const int phase = words.has("test") ? 0 : words.has(validation) ? 1 : 2;
    const std::optional<Goal> goal = guess_goal(name);
    const int kind = goal == Goal::highest ? 0 : words.has("loss") ? 2 : goal ? 1 : 3;
    const bool is_one_repeat =
        contains(name, "/") && is_digit(name[std::max<std::size_t>(name.find('/'), 1) - 1]);
    const bool is_minor = is_bookkeeping(name);
    ranked.emplace_back(is_minor, is_one_repeat, phase, kind, std::move(name));
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), count));
  names.clear();
  for (Order& each : ranked) names.push_back(std::move(std::get<std::string>(each)));
  return names;
}

}  // namespace xrun::results
