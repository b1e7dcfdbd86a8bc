#include <fmt/format.h>

#include <algorithm>

#include "config/text.hpp"
#include "runner/commands/commands.hpp"
#include "runner/commands/run_options.hpp"
#include "runner/db/labels.hpp"
#include "runner/terminal/table.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

void check_tag(const std::string& tag) {
  if (!tag.empty() && tag == printable(tag) && tag.find_first_of(" ,") == std::string::npos) return;
  throw UsageError(fmt::format(
      "'{}' is no tag: a tag is one word with no comma. --note takes any text.", printable(tag)));
}

}  // namespace

int tag_command(Arguments& arguments) {
  RunOptions options;
  LabelChange change;
  std::vector<std::string> notes;
  options.declare(arguments);
  arguments.option("TAG", change.add, "Tags to add");
  arguments.option("-d,--remove", change.drop, "A tag to take away");
  arguments.option("--note", notes, "Replaces the note; '' removes it");
  if (!arguments.parse()) return exit_success;
  std::ranges::for_each(change.add, check_tag);
  if (!notes.empty()) change.note = config::join(notes, "\n");

  const Selection selection = options.select();
  RunDatabase& database = options.database();
  const auto selected = [&] { return database.runs(selection.sweep.name(), selection.index); };
  if (!change.add.empty() || !change.drop.empty() || change.note) {
    for (const Run& run : selected()) change.jobs.push_back(run.index);
    change_labels(selection.sweep, change);
    database.refresh(selection.sweep, selection.index);
  }
  std::vector<Row> rows;
  for (const Run& run : selected()) {
    rows.push_back({{run.id}, {config::join(run.tags, ",")}, {run.note}});
  }
  write_result(render_table({"id", "tags", "note"}, std::move(rows), Screen::of(stdout)));
  return exit_success;
}

}  // namespace xrun::runner
