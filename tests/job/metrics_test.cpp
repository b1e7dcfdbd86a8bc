#include "job/metrics/reader.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cmath>
#include <fstream>

#include "base/files.hpp"
#include "job/metrics/logs.hpp"
#include "job/metrics/series_set.hpp"

// Event files are also tested against their real writers, in tests/e2e/test_metrics_sources.py.
namespace xrun::job {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

OnPoint print_into(std::vector<std::string>& points) {
  return [&points](const MetricPoint& point) {
    if (point.kind == MetricPoint::Kind::forget) return void(points.emplace_back("anew"));
    if (point.kind == MetricPoint::Kind::purge)
      return void(points.emplace_back(fmt::format("purge@{}", *point.step)));
    const std::string step = point.step ? std::to_string(*point.step) : "";
    points.push_back(fmt::format("{}@{}={}", point.key, step, point.value));
  };
}

std::vector<std::string> points_of(std::string_view line) {
  std::vector<std::string> points;
  parse_metrics_line(line, print_into(points));
  return points;
}

TEST(MetricsLine, GivesEachNumberTheStepWhereverItStands) {
  EXPECT_THAT(points_of(R"( {"a":1, "time": 5.5, "b" : -2.5e-3,"step": 9007199254740993 } )"),
              ElementsAre("a@9007199254740993=1", "b@9007199254740993=-0.0025"));
  EXPECT_THAT(points_of(R"({"step": 3.0, "a": true, "b": false})"), ElementsAre("a@3=1", "b@3=0"));
  EXPECT_THAT(points_of(R"({"step": 2e3, "a": 1})"), ElementsAre("a@2000=1"));
  EXPECT_THAT(points_of(R"({"step": 99999999999999999999, "a": 1})"), ElementsAre("a@=1"));
  EXPECT_THAT(points_of(R"({"step": 1e30, "a": 1})"), ElementsAre("a@=1"));
  EXPECT_THAT(points_of(R"({"step": NaN, "a": 1})"), ElementsAre("a@=1"));
}

TEST(MetricsLine, TakesWhatIsNotFiniteBareOrQuoted) {
  EXPECT_THAT(points_of(R"({"a": NaN, "b": -Infinity, "c": "Infinity", "NaN": 1e999})"),
              ElementsAre("a@=nan", "b@=-inf", "c@=inf", "NaN@=inf"));
}

TEST(MetricsLine, PassesOverWhatIsNoNumber) {
  EXPECT_THAT(points_of(R"({"a": "1x", "b": null, "c": {"d": [1, "]}\""]}, "e": [], "f": 2})"),
              ElementsAre("f@=2"));
}

TEST(MetricsLine, JoinsTheKeysOfNestedObjects) {
  EXPECT_THAT(points_of(R"({"val": {"acc": 0.5, "top": {"5": 1}, "no": {}}, "step": 2, "a": 3})"),
              ElementsAre("val/acc@2=0.5", "val/top/5@2=1", "a@2=3"));
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += R"({"a":)";
  EXPECT_FALSE(parse_metrics_line(deep, [](const MetricPoint&) {}));
}

TEST(MetricsLine, TakesNumbersThatAreWrittenAsText) {
  EXPECT_THAT(points_of(R"({"step": "3", "a": "0.5"})"), ElementsAre("a@3=0.5"));
}

TEST(MetricsLine, DecodesKeys) {
  EXPECT_THAT(points_of(R"({"a\"\u00e9": 1, "λ": 2})"), ElementsAre("a\"é@=1", "λ@=2"));
}

TEST(MetricsLine, HasNoPointsUnlessItIsWhole) {
  const std::string line = R"({"a": 1, "b\\": [{"c": "}"}], "d": 2.5})";
  ASSERT_THAT(points_of(line), ElementsAre("a@=1", "d@=2.5"));
  for (std::size_t size = 0; size < line.size(); ++size) {
    EXPECT_THAT(points_of(line.substr(0, size)), IsEmpty()) << size;
    EXPECT_THAT(points_of(line.substr(0, size + 1) + line), IsEmpty()) << size;
  }
  for (const char* bad : {"[1]", R"({"a": 1,})", R"({"a": 1x})", R"({"a": })", "{\"\xff\": 1}"})
    EXPECT_THAT(points_of(bad), IsEmpty()) << bad;
}

class MetricsSources : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(dir_.path); }

  void write(const std::string& name, std::string_view text,
             std::ios::openmode mode = std::ios::app) const {
    std::filesystem::create_directories((dir_.path / name).parent_path());
    std::ofstream(dir_.path / name, mode) << text;
  }

  // With a new reader each time, as the database does it.
  std::vector<std::string> news() {
    std::vector<std::string> points;
    MetricsReader reader(dir_, cursor_);
    reader.read(print_into(points));
    cursor_ = reader.cursor();
    return points;
  }

  // Returns each name's last value, from the start.
  std::vector<std::string> last_values() const {
    SeriesSet<Series> all;
    MetricsReader(dir_).read([&](const MetricPoint& point) { all.add(point); });
    std::vector<std::string> values;
    for (const auto& [name, members] : all.named().series) {
      double sum = 0;
      for (Series* member : members) sum += member->summary().last;
      values.push_back(fmt::format("{}={}", name, sum / static_cast<double>(members.size())));
    }
    return values;
  }

  JobDir dir_{Path(testing::TempDir()) / random_hex(12)};
  std::string cursor_;
};

TEST_F(MetricsSources, AFileThatIsWrittenAnewComesAgain) {
  std::vector<std::string> points;
  MetricsReader reader(dir_);
  for (const char* text : {"{\"a\": 1}\n", "{\"a\": 3}\n{\"a\": 2}\n"}) {
    write("metrics.jsonl", text, std::ios::trunc);
    reader.read(print_into(points));
  }
  EXPECT_THAT(points, ElementsAre("a@=1", "anew", "a@=3", "a@=2"));
}

TEST_F(MetricsSources, ATornLineWaits) {
  EXPECT_THAT(news(), IsEmpty());
  write("metrics.jsonl", "{\"a\": 1}\n{\"a\":");
  write("log/metrics.csv", "b,st");
  EXPECT_THAT(news(), ElementsAre("a@=1"));
  write("metrics.jsonl", " 2}\n");
  write("log/metrics.csv", "ep\r\n3,1\r\n4,2");
  EXPECT_THAT(news(), ElementsAre("a@=2", "b@1=3"));
  write("log/metrics.csv", "0\r\n");
  EXPECT_THAT(news(), ElementsAre("b@20=4"));
  EXPECT_THAT(news(), IsEmpty());
}

TEST_F(MetricsSources, ACsvLogHasQuotesAndEmptyCells) {
  write("metrics.csv", "\"a,\"\"b\"\"\",note,step,z\r\n1,\"x,y\",0,\r\n,,0,nan\r\n1,2\r\n");
  write("other/metrics.csv", "a,b\n1,2\n");
  EXPECT_THAT(news(), ElementsAre("a,\"b\"@0=1", "z@0=nan", "a@=1", "b@=2"));
}

TEST_F(MetricsSources, ACsvLogIsReadAgainWhenItIsRewritten) {
  write("metrics.csv", "step,z\r\n0,5\r\n");
  EXPECT_THAT(news(), ElementsAre("z@0=5"));
  write("metrics.csv", "", std::ios::trunc);
  EXPECT_THAT(news(), ElementsAre("anew"));
  write("metrics.csv", "a,step,z\r\n,0,5\r\n7,1,\r\n");
  EXPECT_THAT(news(), ElementsAre("z@0=5", "a@1=7"));
  write("metrics.csv", "a,step,z\r\n8,0,\r\n", std::ios::trunc);
  EXPECT_THAT(news(), ElementsAre("anew", "a@0=8"));
}

TEST_F(MetricsSources, RepeatsKeepTheirNamesAndTheKeyIsTheirMean) {
  for (const int fold : {10, 2})
    write(fmt::format("cv/fold{}/metrics.csv", fold), fmt::format("a,step\n{},1\n", fold));
  EXPECT_THAT(last_values(), ElementsAre("a=6", "fold10/a=10", "fold2/a=2"));
}

TEST_F(MetricsSources, SeriesThatAreNoRepeatsGiveTheKeyNoValue) {
  write("teacher/metrics.csv", "a,step\n1,1\n");
  write("student/metrics.csv", "a,step\n2,1\n");
  EXPECT_THAT(last_values(), ElementsAre("student/a=2", "teacher/a=1"));
}

TEST_F(MetricsSources, TwoLoggersOfOneCurveCountOnce) {
  write("csv/version_0/metrics.csv", "a,step\n0.1,1\n0.5,2\n");
  for (const auto& [step, value] : {std::pair(1, 0.1), {2, 0.5}})
    write("tb/version_0/x.tfevents.0", scalars_event(step, {{"a", value}}));
  EXPECT_THAT(last_values(), ElementsAre("a=0.5"));
}

TEST_F(MetricsSources, CurvesThatOnlyStartAlikeAreTwo) {
  write("a/metrics.csv", "step,m\n0,0.1\n5,tensor(0.5)\n");
  for (const auto& [step, value] : {std::pair(0, 0.1), {5, 0.25}, {9, 0.75}})
    write("b/x.tfevents.0", scalars_event(step, {{"m", value}}));
  EXPECT_THAT(last_values(), ElementsAre("a/m=0.5", "b/m=0.75"));
}

TEST_F(MetricsSources, ALaterAttemptsNewVersionContinuesTheEarlierOne) {
  write("csv/version_9/metrics.csv", "a,step\n1,1\n9,2\n9,3\n");
  note_restart(dir_);
  write("csv/version_10/metrics.csv", "a,step\n2,2\n");
  EXPECT_THAT(last_values(), ElementsAre("a=2"));
}

TEST_F(MetricsSources, SystemMetricsDoNotCutTheProgramsLogBesideThem) {
  SeriesSet<Series> all;
  MetricsReader reader(dir_);
  const auto log = [&](const char* file, const char* key, int step) {
    write(file, fmt::format("{{\"step\": {0}, \"{1}\": {0}}}\n", step, key));
    reader.read([&](const MetricPoint& point) { all.add(point); });
  };
  for (const int second : {2, 12}) log("logs/system.jsonl", "system/cpu_cores", second);
  for (const int step : {10, 20}) log("logs/metrics.jsonl", "loss", step);
  note_restart(dir_);
  log("logs/system.jsonl", "system/cpu_cores", 15);
  EXPECT_EQ(all.named().series.at("loss").at(0)->summary().last, 20);
}

TEST_F(MetricsSources, EventsAreReadAsTheyWereWritten) {
  const std::string long_key(200, 'k');  // its length takes two bytes
  write("x.tfevents.0", event_file_start(7));
  write("x.tfevents.0", scalars_event(0, {{"a", 0.25}, {"b", -INFINITY}}));
  write("x.tfevents.0", scalars_event(1LL << 40, {{long_key, NAN}}));
  write("x.tfevents.0", scalars_event(-3, {{"a", 2}}));
  EXPECT_THAT(news(), ElementsAre("purge@8", "a@0=0.25", "b@0=-inf",
                                  long_key + "@1099511627776=nan", "a@-3=2"));
}

TEST_F(MetricsSources, AnEventWithAnyByteChangedGivesNoPoint) {
  const std::string record = scalars_event(1, {{"a", 1}});
  for (std::size_t at = 0; at < record.size(); ++at) {
    std::string damaged = record;
    damaged[at] ^= 1;
    write("x.tfevents.0", damaged, std::ios::trunc);
    cursor_.clear();
    EXPECT_THAT(news(), IsEmpty()) << at;
  }
}

TEST_F(MetricsSources, ALinkedFolderWithLogsIsTold) {
  write("job/own/metrics.csv", "a,step\n1,1\n");
  write("elsewhere/logs/version_0/metrics.csv", "b,step\n1,1\n");
  write("elsewhere/data/images.bin", "");
  for (const Path target : {"../elsewhere/logs", "../elsewhere/data", "own", "gone"})
    std::filesystem::create_directory_symlink(
        target, dir_.path / "job" / ("to-" + target.filename().string()));
  EXPECT_THAT(find_metrics_logs({dir_.path / "job"}).notices,
              ElementsAre(testing::HasSubstr("from ./to-logs: it is a link")));
}

TEST_F(MetricsSources, ACellThatIsNoClearNumberCountsAsUnread) {
  for (const auto& [rows, unread] : {std::pair("1;5;x\n2;1.234.567;x\n", 1),
                                     {"1;;x\n2;1.234,5;x\n3;12 345;x\n", 2},
                                     {"1;5;1.2.3\n2;N/A;30.12.2026\n", 0}}) {
    write("metrics.csv", std::string("step;a;note\n") + rows, std::ios::trunc);
    LogPosition position;
    const Path file = dir_.path / "metrics.csv";
    read_csv_log({.file = file, .end = size_of(file)}, position, [](const MetricPoint&) {});
    EXPECT_EQ(position.unread, unread) << rows;
  }
}

TEST_F(MetricsSources, TheSearchGoesDeepButFollowsNoLink) {
  write(".hidden/metrics.csv", "hidden,step\n1,1\n");
  write("1/2/3/4/5/6/metrics.csv", "near,step\n1,1\n");
  write("1/2/3/4/5/6/7/metrics.csv", "deep,step\n1,1\n");
  std::filesystem::create_directory_symlink(".hidden", dir_.path / "link");
  std::filesystem::create_symlink(".hidden/metrics.csv", dir_.path / "metrics.csv");
  ASSERT_EQ(::mkfifo((dir_.path / "1/metrics.csv").c_str(), 0600), 0);
  EXPECT_THAT(news(), testing::UnorderedElementsAre("near@1=1", "deep@1=1"));
}

}  // namespace
}  // namespace xrun::job
