// What the page lets users save is the output of `xrun ls` or `xrun plot`, so the command that it
// shows does give the same.

#include <algorithm>

#include "base/host.hpp"
#include "base/process.hpp"
#include "base/shell.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "web/api.hpp"
#include "web/cells.hpp"

namespace xrun::web {
namespace {

using Words = std::vector<std::string>;

// Each value is joined to its option, so none can be taken for another.
void add(Words& words, const std::string& option, const std::string& value) {
  if (!value.empty()) words.push_back(option + '=' + value);
}

std::string key_list(Words keys) {
  for (std::string& key : keys) {
    const std::size_t start = key.starts_with('-') ? 1 : 0;
    if (contains(key, ",")) key.insert(start, "`").push_back('`');
  }
  return join(keys, ",");
}

Words table_words(const Request& request) {
  const std::string format = request.text("format");
  if (!is_among(format, "csv markdown latex"))
    throw UsageError("a table is csv, markdown or latex");
  Words words{"ls"};
  add(words, "--sweep", request.text("sweep"));
  add(words, "--where", request.text("where"));
  add(words, "--sort", key_list(request.list("sort")));
  add(words, "--columns", key_list(request.list("column")));
  words.push_back("--" + format);
  return words;
}

Words chart_words(const Request& request, Words runs, const Path& picture) {
  Words words{"plot"};
  for (std::string& run : runs) {
    if (run.starts_with('-')) throw UsageError("there is no run " + run);
    words.push_back(std::move(run));
  }
  add(words, "--metric", request.text("metric"));
  if (request.list("run").empty()) {
    add(words, "--where", request.text("where"));
  } else if (!request.list("group").empty()) {
    add(words, "--where", where_of_ticked);
  }
  add(words, "--group-by", key_list(request.list("group")));
  add(words, "--x", request.text("x"));
  add(words, "--smooth", request.text("smooth"));
  if (const std::string range = request.text("from") + ':' + request.text("to"); range != ":")
    add(words, "--range", range);
  if (!request.text("split").empty()) words.emplace_back("--each-series");
  if (!request.text("log").empty()) words.emplace_back("--log");
  request.text("format") == "csv" ? void(words.emplace_back("--csv"))
                                  : add(words, "--output", picture);
  return words;
}

}  // namespace

std::vector<std::string> Api::export_words(const Request& request, const Path& picture) {
  if (request.text("metric").empty()) return table_words(request);
  Words runs = request.list("run");
  if (runs.empty() && !request.text("sweep").empty()) runs = {request.text("sweep")};
  if (runs.empty()) {
    const auto lock = lock_database();
    for (const results::Run& run :
         database_.query({.where = request.text("where"), .limit = 2000}).runs) {
      if (std::ranges::count(runs, run.sweep) == 0) runs.push_back(run.sweep);
    }
  }
  return chart_words(request, std::move(runs), picture);
}

Response Api::command(const Request& request) {
  Words words = export_words(request, "chart.svg");
  words.insert(words.begin(), "xrun");
  if (root_ != results::runs_root()) add(words, "--root", short_path(root_));
  return json_response(shell_join(words));
}

Response Api::exported(const Request& request) {
  const ScratchDir scratch;
  const Path picture = scratch.path() / "chart.svg";
  Words words = export_words(request, picture);
  words.insert(words.begin(), own_executable());
  add(words, "--root", root_);
  CommandResult result = run_command({.argv = words}, Seconds(300));
  if (!result.status.succeeded()) throw UsageError(result.errors);
  return {.type = "application/octet-stream",
          .body = read_file(picture).value_or(std::move(result.output)),
          .headers = {{"Content-Disposition", "attachment"}}};
}

}  // namespace xrun::web
