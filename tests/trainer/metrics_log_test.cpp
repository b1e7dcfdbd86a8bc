#include "trainer/metrics_log.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/host.hpp"
#include "job/metrics/reader.hpp"

namespace xrun::trainer {
namespace {

TEST(MetricsLog, WritesAnEventFileForEachAttemptThatXrunReadsBack) {
  const ScratchDir scratch;
  const Path lines = scratch.path() / "lines.jsonl";  // outside, so that only events are read
  const Path folder = scratch.path() / "job" / "tensorboard";
  MetricsLog(lines, folder, 0).write({10, 1, 0.5}, {{"train/loss", 0.25}, {"val/loss", 2}});
  MetricsLog(lines, folder, 10).write({20, 2, 1}, {{"train/loss", 0.125}});

  std::vector<std::string> points;
  job::MetricsReader({folder.parent_path()}).read([&](const job::MetricPoint& point) {
    const bool is_purge = point.kind == job::MetricPoint::Kind::purge;
    points.push_back(is_purge
                         ? fmt::format("purge@{}", point.step.value())
                         : fmt::format("{}@{}={}", point.key, point.step.value(), point.value));
  });
  EXPECT_THAT(points, testing::ElementsAre("purge@1", "train/loss@10=0.25", "val/loss@10=2",
                                           "purge@11", "train/loss@20=0.125"));
  EXPECT_TRUE(exists(folder / "events.out.tfevents.000001.xrun"));
}

}  // namespace
}  // namespace xrun::trainer
