#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the name of a metric says about it. Only whole words count, so `power` is no `wer`.
namespace xrun::results {

// Splits a name at signs, at a capital after a small letter, and between letters and digits. The
// words are in lower case: `valTop1/AUC` has val, top, 1 and auc.
std::vector<std::string> words_of(std::string_view name);

enum class Goal { lowest, highest };

// Returns which values are the better ones, or nothing if the name does not say. It is a guess, so
// whoever lets it pick a best value tells the user.
std::optional<Goal> guess_goal(std::string_view name);

// Says whether the metric is about the course of a run and not its result: a time, a speed, a
// count or a learning rate.
bool is_bookkeeping(std::string_view name);
// Says whether the metric was measured on data that the model was not trained on.
bool is_held_out(std::string_view name);

// Picks at most `count` metrics: test before validation and training, scores before losses, and
// bookkeeping last. It never picks one of the system's.
std::vector<std::string> main_metrics(std::vector<std::string> names, std::size_t count);

}  // namespace xrun::results
