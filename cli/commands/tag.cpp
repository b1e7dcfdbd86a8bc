#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/table.hpp"
#include "job/sweep.hpp"
#include "results/labels.hpp"
#include "results/names.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

void check_tag(const std::string& tag) {
  if (!tag.empty() && tag == printable(tag) && tag.find_first_of(" ,") == std::string::npos) return;
  throw UsageError(fmt::format(
      "'{}' is no tag: a tag is one word with no comma. --note takes any text.", printable(tag)));
}

}  // namespace

int tag_command(Arguments& arguments) {
  RunOptions options;
  results::LabelChange change;
  std::vector<std::string> notes;
  std::optional<std::string> name;
  options.declare(arguments);
  arguments.option("TAG", change.add, "Tags to add");
  arguments.option("-d,--remove", change.drop, "A tag to take away");
  arguments.option("--note", notes, "Replaces the note; '' removes it");
  arguments.option(
      "--name", [&name](const std::string& word) { name = word; },
      "Replaces the sweep's name; '' removes it");
  if (!arguments.parse()) return exit_success;
  std::ranges::for_each(change.add, check_tag);
  if (!notes.empty()) change.note = join(notes, "\n");

  const results::Selection selection = options.select();
  results::RunDatabase& database = options.database();
  const auto selected = [&] { return database.runs(selection.sweep.name(), selection.index); };
  if (name) {
    if (selection.index && job::read_manifest(selection.sweep).jobs > 1) {
      throw UsageError(fmt::format(
          "a name is a whole sweep's, and '{}' is one of its runs. Name {}, or give the run a tag.",
          options.name(), selection.sweep.name()));
    }
    results::give_name(selection.sweep, *name);
    database.refresh_labels(selection.sweep);
    tell(fmt::format("the sweep {} {}", selection.sweep.name(),
                     name->empty() ? "has no name now" : "is now " + *name));
  }
  if (!change.add.empty() || !change.drop.empty() || change.note) {
    for (const results::Run& run : selected()) change.jobs.push_back(run.index);
    results::change_labels(selection.sweep, change);
    database.refresh_labels(selection.sweep);
  }
  std::vector<Row> rows;
  for (const results::Run& run : selected()) {
    rows.push_back({{run.id}, {join(run.tags, ",")}, {run.note}});
  }
  write_result(render_table({"id", "tags", "note"}, std::move(rows), Screen::of(stdout)));
  return exit_success;
}

}  // namespace xrun::cli
