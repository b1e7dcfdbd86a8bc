#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "cli/views/listing.hpp"
#include "results/objective.hpp"
#include "xrun/error.hpp"
#include "xrun/event_loop.hpp"

namespace xrun::cli {
namespace {

bool has_no_reader(std::FILE* stream) {
  pollfd end{::fileno(stream), 0, 0};
  return ::poll(&end, 1, 0) > 0;
}

class Lister {
 public:
  void declare(Arguments& arguments) {
    arguments.option("--where", request_.query.where,
                     "Such as 'lr<0.05 and max(val/accuracy)>0.9 and status=succeeded'");
    arguments.option("--sort", sort_, "[-]KEY,...: ascending, or with '-' descending");
    arguments.option("--columns", columns_, "KEY,... (default: what differs, and main metrics)");
    arguments.option("--limit", limit_, "N or 'all' (default: what fits the terminal)");
    arguments.option("SWEEP,--sweep", sweep_, "Only this sweep's runs");
    arguments.option("--group-by", group_by_, "KEY,...: mean and deviation of each group");
    request_.format.declare(arguments);
    arguments.flag("--markdown", is_markdown_, "A Markdown table, with the best values in bold");
    arguments.flag("--latex", is_latex_, "The same for LaTeX, with the package booktabs");
    options_.declare_root(arguments);
  }

  void check() {
    request_.query.sort = split_key_lists(sort_);
    request_.columns = split_key_lists(columns_);
    request_.group_by = split_key_lists(group_by_);
    const bool is_for_scripts = request_.format.is_for_scripts();
    if (is_markdown_ || is_latex_) request_.markup = is_latex_ ? Markup::latex : Markup::markdown;
    if ((is_markdown_ && is_latex_) || (request_.markup && is_for_scripts))
      throw UsageError("give only one of --json, --csv, --markdown and --latex.");
    fits_screen_ = limit_.empty() && !is_for_scripts && !request_.markup;
    if (const auto limit = parse_index(limit_)) {
      request_.query.limit = *limit;
    } else if (!limit_.empty() && limit_ != "all") {
      throw UsageError(fmt::format("--limit takes a number of rows or 'all', not '{}'.", limit_));
    }
    if (sweep_.empty()) return;
    const auto [sweep, index] = options_.database().select(sweep_);
    if (index) {
      throw UsageError(fmt::format("'{0}' is one run. Give its sweep, {1}, or see 'xrun show {0}'.",
                                   sweep_, sweep.name()));
    }
    request_.query.sweep = sweep.name();
    if (const auto search = job::read_manifest(sweep).search) {
      for (const results::Objective& each : results::objectives_of(*search))
        request_.goals[each.metric] =
            each.maximize ? results::Goal::highest : results::Goal::lowest;
    }
  }

  Listing list(const Screen& screen) {
    constexpr std::size_t other_lines = 4;  // the header, two remarks and the prompt
    results::RunDatabase& database = options_.database();
    const results::Catalog keys = database.catalog(request_.query.sweep);
    if (keys.config_keys.empty() && keys.metrics.empty() && database.sweeps().empty()) {
      return {"",
              {fmt::format("there are no runs in {}. 'xrun train' or 'xrun run' starts one.",
                           options_.root().string())}};
    }
    for (const std::string& key : split_key_lists({options_.by()})) {
      const results::Column column = keys.find(results::without_minus(key));
      if (!column.is_metric())
        throw UsageError(fmt::format("--by takes metrics, and '{}' is none.", key));
      request_.goals[column.name] =
          key.starts_with('-') ? results::Goal::highest : results::Goal::lowest;
    }
    if (fits_screen_ && screen.is_terminal) {
      request_.query.limit = std::max(screen.rows, other_lines + 1) - other_lines;
    }
    return (request_.group_by.empty() ? list_runs : list_groups)(database, keys, request_, screen);
  }

  // Redraws a terminal. Any other stream gets the list again whenever it has changed.
  int watch() {
    constexpr int ticks_between_checks = 15;  // a check may ask a scheduler
    EventLoop loop;
    bool is_interrupted = false;
    std::string shown;
    int ticks = 0;
    const auto draw = [&] {
      const Screen screen = Screen::of(stdout);
      const std::string text = frame(list_or_wait_for_key(screen), screen);
      if (std::exchange(shown, text) != text) write_out(stdout, text);
    };
    const auto interrupt = loop.on_signal(SIGINT, [&] { is_interrupted = true; });
    const auto timer = loop.every(Seconds(1), [&] {
      if (++ticks % ticks_between_checks == 0) {
        std::ranges::for_each(options_.database().unfinished_sweeps(), check_on_sweep);
      }
      is_interrupted = is_interrupted || has_no_reader(stdout);
      options_.database().refresh();
      draw();
    });
    draw();
    loop.run_until([&] { return is_interrupted; });
    return exit_interrupted;
  }

 private:
  // An unknown key is no error while jobs run, since they may be yet to log it.
  Listing list_or_wait_for_key(const Screen& screen) {
    try {
      return list(screen);
    } catch (const results::UnknownKey& error) {
      if (options_.database().unfinished_sweeps().empty()) throw;
      const std::string remark = fmt::format("so far, {}", error.what());
      if (!screen.is_terminal && std::exchange(told_, remark) != remark) tell(remark);
      return {"", {remark.substr(0, remark.find('\n'))}};
    }
  }

  std::string frame(const Listing& listing, const Screen& screen) const {
    if (!screen.is_terminal) return listing.text + (request_.format.json ? "" : "\n");
    std::string text = listing.text;
    for (const std::string& remark : listing.remarks) {
      text += screen.paint(fit(printable(remark), screen.columns), Colour::dim) + '\n';
    }
    // Each line is erased just before it is drawn, so that the screen does not flicker.
    return "\033[H\033[K" + replace_all(text, "\n", "\n\033[K") + "\033[J";
  }

  RunOptions options_;
  ListRequest request_;
  std::vector<std::string> sort_;
  std::vector<std::string> columns_;
  std::vector<std::string> group_by_;
  std::string limit_;
  std::string sweep_;
  std::string told_;
  bool is_markdown_ = false;
  bool is_latex_ = false;
  bool fits_screen_ = false;
};

}  // namespace

int ls_command(Arguments& arguments) {
  Lister lister;
  bool watches = false;
  lister.declare(arguments);
  arguments.flag("--watch", watches, "Keep the list up to date, until Ctrl-C");
  if (!arguments.parse()) return exit_success;
  lister.check();
  if (watches) return lister.watch();
  const Listing listing = lister.list(Screen::of(stdout));
  write_result(listing.text);
  std::ranges::for_each(listing.remarks, tell);
  return exit_success;
}

}  // namespace xrun::cli
