#include "launchers/slurm/answers.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace xrun::launchers::slurm {
namespace {

int number_or_zero(std::string_view text) {
  return static_cast<int>(parse_index(text).value_or(0));
}

// "[[DAYS-]HOURS:]MINUTES:SECONDS"
std::optional<Seconds> parse_time_left(const std::string& text) {
  const auto colons = std::ranges::count(text, ':');
  return colons == 0 ? std::nullopt : parse_duration(colons == 1 ? "00:" + text : text);
}

std::vector<std::string> fields_of(const std::string& line) {
  std::vector<std::string> fields = split(line, '|');
  for (std::string& field : fields) field = std::string(trim(field));
  return fields;
}

// The number after `key` in a list such as "a=1,b=2".
std::optional<std::size_t> parameter_in(const std::string& list, std::string_view key) {
  for (const std::string& item : split(list, ',')) {
    if (item.starts_with(key)) return parse_index(item.substr(key.size()));
  }
  return std::nullopt;
}

// --parsable prints "ID" or "ID;CLUSTER". If a wrapper drops that flag, sbatch prints a sentence.
std::string submitted_id(std::string_view output) {
  constexpr std::string_view sentence = "Submitted batch job ";
  std::string id;
  for (std::string_view line : split(output, '\n')) {
    if (line.starts_with(sentence)) {
      line.remove_prefix(sentence.size());
      line = line.substr(0, line.find(' '));
    }
    line = trim(line.substr(0, line.find(';')));
    if (parse_index(line)) id = line;
  }
  return id;
}

std::string error_lines(std::string_view errors) {
  std::vector<std::string> lines;
  for (std::string_view line : split(errors, '\n')) {
    for (const std::string_view prefix : {"sbatch: ", "error: "}) {
      if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
    }
    if (!line.empty() && (lines.empty() || lines.back() != line)) lines.emplace_back(line);
  }
  return join(lines, "; ");
}

}  // namespace

bool Row::is_pending() const {
  return state == "PENDING" || state.starts_with("REQUEUE") || state == "RESV_DEL_HOLD" ||
         state == "SPECIAL_EXIT";
}

bool Row::has_ended() const {
  constexpr auto endings =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                                       "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::find(endings, state) != endings.end();
}

std::string array_id(const std::string& id) { return id.substr(0, id.find('_')); }

std::vector<Row> parse_squeue(std::string_view output) {
  std::vector<Row> rows;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = fields_of(line);
    if (fields.size() < 9 || !parse_index(fields[0])) continue;
    const bool is_task = parse_index(fields[1]).has_value();
    if (!is_task && fields[1] != "N/A") continue;
    rows.push_back({.id = is_task ? fields[0] + "_" + fields[1] : fields[0],
                    .name = fields[7],
                    .task = number_or_zero(fields[1]),
                    .state = fields[2],
                    .reason = fields[8] == "None" ? "" : fields[8],
                    .exit = ExitStatus::from_wait_status(number_or_zero(fields[3])),
                    .requeues = number_or_zero(fields[4]),
                    .is_preempted = fields[5] != "N/A" && fields[5] != "None",
                    .time_left = parse_time_left(fields[6]),
                    .script = Path(fields.back()).filename()});
  }
  return rows;
}

std::vector<Row> parse_sacct(std::string_view output) {
  std::vector<Row> rows;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = fields_of(line);
    if (fields.size() != 4) continue;
    // Tasks that never started share a row, such as "10_[2-9%2]", which adds nothing.
    const std::vector<std::string> id = split(fields[0], '_');
    const std::vector<std::string> exit = split(fields[2], ':');
    if (!parse_index(id.front()) || !parse_index(id.back())) continue;
    const int signal = number_or_zero(exit.back());
    rows.push_back({.id = fields[0],
                    .name = fields[3],
                    .task = id.size() > 1 ? number_or_zero(id.back()) : 0,
                    .state = fields[1].substr(0, fields[1].find(' ')),  // "CANCELLED by 0"
                    .exit = signal != 0 ? ExitStatus{.signal = signal}
                                        : ExitStatus{.code = number_or_zero(exit.front())}});
  }
  return rows;
}

Site parse_site(std::string_view output) {
  Site site;
  std::vector<std::size_t> limits;
  for (const std::string_view line : split(output, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view key = trim(line.substr(0, equals));
    const std::string value(trim(line.substr(equals + 1)));
    std::optional<std::size_t> limit;
    if (key == "ClusterName") site.cluster = value;
    if (key == "MaxArraySize" || key == "MaxJobCount") limit = parse_index(value);
    if (key == "SchedulerParameters") limit = parameter_in(value, "max_array_tasks=");
    if (limit) limits.push_back(std::max<std::size_t>(*limit, 1));  // 0 turns arrays off
  }
  if (!limits.empty()) site.largest_array = std::ranges::min(limits);
  return site;
}

Submission parse_sbatch(const CommandResult& sbatch) {
  using enum Submission::Result;
  if (sbatch.status.succeeded()) {
    const std::string id = submitted_id(sbatch.output);
    if (id.empty()) return {unknown, "", "it printed no job id"};
    return {accepted, id, error_lines(sbatch.errors)};
  }
  const std::string message = error_of(sbatch);
  const bool lost_answer =
      sbatch.status.signal || contains(message, "timed out") || contains(message, "Zero Bytes") ||
      contains(message, "Connection reset") || contains(message, "receive failure");
  if (lost_answer) return {unknown, "", message};
  const bool is_full = contains(message, "MaxSubmit") || contains(message, "GrpSubmit");
  return {is_full ? queue_full : refused, "", message};
}

std::string error_of(const CommandResult& command) {
  const std::string lines = error_lines(command.errors);
  if (command.timed_out) return join({lines, "it timed out"}, lines.empty() ? "" : "; ");
  return lines.empty() ? "it " + command.status.text() : lines;
}

}  // namespace xrun::launchers::slurm
