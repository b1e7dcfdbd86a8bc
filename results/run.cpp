#include "results/run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "job/json.hpp"
#include "results/query.hpp"
#include "xrun/config/json.hpp"

namespace xrun::results {

std::string to_json_line(const Run& run, bool with_details) {
  job::Json object{{"id", run.id},
                   {"sweep", run.sweep},
                   {"index", run.index},
                   {"status", run.status},
                   {"launcher", run.launcher},
                   {"dir", run.dir.string()},
                   {"overrides", run.overrides},
                   {"attempts", run.attempts},
                   {"exit_code", run.exit_code},
                   {"started", run.started},
                   {"ended", run.ended},
                   {"tags", run.tags},
                   {"note", run.note}};
  if (with_details) {
    std::vector<std::string> hosts;
    for (const job::RankRecord& rank : run.ranks) {
      if (std::ranges::count(hosts, rank.host) == 0) hosts.push_back(rank.host);
    }
    object["commit"] = run.commit.empty() ? job::Json() : job::Json(run.commit);
    object["hosts"] = hosts;
    object["ranks"] = run.ranks;
    object["failure"] = run.failure;
  }
  // These two go in as text, since the JSON library would lose big integers and NaN.
  const config::Value metrics(config::Value::Map(run.metrics.begin(), run.metrics.end()));
  std::string line = job::to_line(object);
  line.resize(line.rfind('}'));
  return fmt::format("{},\"config\":{},\"metrics\":{}}}\n", line, run.config,
                     config::to_json(metrics));
}

std::string plain_text(const config::Value& value) {
  if (value.is_null()) return "";
  return value.is_bool() ? config::to_json(value) : value.text();
}

}  // namespace xrun::results
