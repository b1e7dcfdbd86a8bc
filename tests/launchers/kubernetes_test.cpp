#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/files.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/archive.hpp"
#include "launchers/kubernetes/manifests.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "launchers/kubernetes/stream.hpp"
#include "launchers/kubernetes/workload.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers::kubernetes {
namespace {

std::vector<Frame> frames_in(std::string_view text) {
  std::vector<Frame> frames;
  for (const std::string& line : split(text, '\n')) {
    if (auto frame = decode_frame(line)) frames.push_back(std::move(*frame));
  }
  return frames;
}

TEST(KubernetesFrames, AnyBytesTravelAsShortPrintableLines) {
  EXPECT_TRUE(rc::check([](const std::string& piece) {
    std::string bytes;
    for (int copies = *rc::gen::inRange(1, 200); copies > 0; --copies) bytes += piece;
    const std::string text = encode_frames("logs/rank12.log", 7, bytes);
    RC_ASSERT(
        std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
    for (const std::string& line : split(text, '\n')) RC_ASSERT(line.size() < 16000U);
    std::string back;
    for (const Frame& frame : frames_in(text)) {
      RC_ASSERT(frame.offset == 7 + back.size());
      back += frame.bytes;
    }
    RC_ASSERT(back == bytes);
  }));
}

TEST(KubernetesFrames, OtherLinesAndOtherFilesAreNoFrames) {
  for (const char* line :
       {"", "@", "xrun: waiting", "@events.jsonl 0", "@events.jsonl x a", "@events.jsonl 0 torn\\",
        "@events.jsonl 0 \\x4", "@job.json 0 a", "@../events.jsonl 0 a", "@logs/rank.log 0 a",
        "@logs/rank/../1.log 0 a"}) {
    EXPECT_FALSE(decode_frame(line)) << line;
  }
}

TEST(KubernetesMirror, TakesEachByteOnceAcrossDriversAndNoticesAGap) {
  const ScratchDir scratch;
  const job::JobDir dir{scratch.path() / "mirror"};
  Mirror first(dir);
  EXPECT_TRUE(first.take({"logs/rank0.log", 0, "abc"}));
  first.save();
  EXPECT_TRUE(first.take({"logs/rank0.log", 3, "never saved"}));

  Mirror second(dir);
  EXPECT_TRUE(second.take({"logs/rank0.log", 0, "ab"}));
  EXPECT_TRUE(second.take({"logs/rank0.log", 2, "cde"}));
  const Frame late{"logs/rank0.log", 9, "z"};
  EXPECT_FALSE(second.take(late));
  second.skip_to(late);
  EXPECT_TRUE(second.take(late));
  second.start_over();
  second.save();

  Mirror third(dir);
  EXPECT_EQ(third.offsets().at("logs/rank0.log"), 0U);
  EXPECT_TRUE(third.take({"logs/rank0.log", 0, "new"}));
  third.save();
  EXPECT_EQ(read_file(dir.log(0)), "abcde\n--- xrun: the cluster dropped 4 bytes ---\nz\nnew");
}

TEST(KubernetesSender, ALaterPodSendsTheSameMetricsAtTheSameOffsetsAndEventsLast) {
  const ScratchDir scratch;
  const job::JobDir dir{scratch.path()};
  const auto sent_by_new_pod = [&] {
    std::string text;
    MetricsSpool spool(dir);
    Sender(dir, {}, [&](std::string_view frames) { text += frames; }).send_updates([&] {
      spool.update();
    });
    return text;
  };
  AppendFile(dir.metrics()).append("{\"a\": 1, \"b\": NaN}\n{\"a\": 2}\n");
  const std::string before = sent_by_new_pod();
  EXPECT_EQ(before, R"(@metrics.jsonl 0 {"xrun_writer": "jsonl", "a": 1.0, "b": "NaN"}\n
@metrics.jsonl 47 {"xrun_writer": "jsonl", "a": 2.0}\n
)");
  AppendFile(dir.events()).append("e\n");
  AppendFile(dir.metrics()).append("{\"step\": 4, \"a\": 3}\n");
  EXPECT_EQ(sent_by_new_pod(),
            before + R"(@metrics.jsonl 82 {"xrun_writer": "jsonl", "step": 4, "a": 3.0}\n
@events.jsonl 0 e\n
)");
}

TEST(MetricsSpool, TellsALaterAttemptsPointsFromTheOthers) {
  const ScratchDir in_pod;
  const ScratchDir at_home;
  const job::JobDir dir{in_pod.path()};
  AppendFile(dir.metrics()).append("{\"step\": 1, \"a\": 1}\n");
  job::note_restart(dir);
  AppendFile(dir.metrics()).append("{\"step\": 1, \"b\": 2}\n");
  MetricsSpool(dir).update();
  std::filesystem::copy_file(dir.path / (std::string(MetricsSpool::file_prefix) + "metrics"),
                             job::JobDir{at_home.path()}.metrics());

  std::vector<int> restarts;
  job::MetricsReader({at_home.path()}).read([&](const job::MetricPoint& point) {
    restarts.push_back(point.restarts);
  });
  EXPECT_EQ(restarts, (std::vector{0, 1}));
}

std::uint64_t extract_text(const Path& folder, std::string text) {
  return extract_tar(folder, [&] { return std::exchange(text, ""); });
}

// One entry of a ustar archive. Type 0 is a file, 1 a hard link, 2 a symbolic link, 5 a folder.
std::string tar_entry(char type, const std::string& name, const std::string& content = "") {
  const std::string data = type == '0' ? content : "";
  std::string header(512, '\0');
  const auto put = [&](int at, const std::string& text) { header.replace(at, text.size(), text); };
  put(0, name);
  put(100, "0000644");
  put(124, fmt::format("{:011o}", data.size()));
  put(148, std::string(8, ' ') + type + (type == '0' ? "" : content));
  put(257, "ustar");
  put(263, "00");
  put(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0)) + '\0');
  return header + data + std::string(-data.size() % 512, '\0');
}

std::string whole_tar(const std::string& entries) {
  return entries + tar_entry('0', "job.json", "{}") + std::string(1024, '\0');
}

TEST(KubernetesTar, BringsFilesFoldersAndLinksWhateverTheirNames) {
  namespace fs = std::filesystem;
  const ScratchDir scratch;
  const job::JobDir pod{scratch.path() / "pod"};
  const Path odd = Path("caf\xc3\xa9 \xff\n") / std::string(200, 'n');
  const std::string weights(3'000'001, 'w');
  fs::create_directories(pod.path / odd.parent_path());
  fs::create_directories(pod.path / "empty");
  write_atomically(pod.path / odd, weights, 0700);
  fs::create_symlink(odd, pod.path / "link");
  fs::create_hard_link(pod.path / odd, pod.path / "twin");
  for (const Path& file : {pod.manifest(), pod.lease()}) write_atomically(file, "x");
  const Path tar = scratch.path() / "tar";
  write_job(pod, open_file(tar, O_WRONLY | O_CREAT).get());

  const job::JobDir home{scratch.path() / "home"};
  EXPECT_EQ(extract_text(home.path, read_file(tar).value()), 2 * weights.size());
  EXPECT_TRUE(read_file(home.path / odd) == weights);
  EXPECT_TRUE(read_file(home.path / "twin") == weights);
  EXPECT_EQ(fs::status(home.path / odd).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::read_symlink(home.path / "link"), odd);
  EXPECT_TRUE(fs::is_directory(home.path / "empty"));
  EXPECT_FALSE(fs::exists(home.manifest()) || fs::exists(home.lease()));
}

TEST(KubernetesTar, NothingIsWrittenOutsideTheDirectory) {
  const ScratchDir scratch;
  const Path home = scratch.path() / "home";
  const std::string outside = scratch.path() / "x";
  for (const std::string& entries :
       {tar_entry('0', "../x", "!"), tar_entry('5', "../") + tar_entry('0', "../x", "!"),
        tar_entry('0', outside, "!"), tar_entry('1', "h", "../x"), tar_entry('6', "pipe"),
        tar_entry('2', "a", "..") + tar_entry('0', "a/x", "!")}) {
    EXPECT_THAT([&] { extract_text(home, whole_tar(entries)); },
                testing::ThrowsMessage<Error>(testing::StartsWith("the pod sent")));
  }
  ASSERT_TRUE(std::filesystem::is_symlink(home / "a"));
  extract_text(home, whole_tar(tar_entry('5', "a/") + tar_entry('0', "a/x", "!")));
  EXPECT_EQ(read_file(home / "a/x"), "!");
  EXPECT_FALSE(std::filesystem::exists(outside));
}

TEST(KubernetesTar, AnArchiveThatIsCutShortIsAnErrorAndLeavesNoPartOfAFile) {
  const std::string content(700, 'c');
  const std::string entry = tar_entry('0', "a", content);
  for (const std::size_t length : {0, 100, 512, 600, 1024, 1211}) {
    const ScratchDir scratch;
    EXPECT_THROW(extract_text(scratch.path(), entry.substr(0, length)), Error) << length;
    EXPECT_TRUE(std::filesystem::is_empty(scratch.path())) << length;
  }
  const ScratchDir scratch;
  EXPECT_THROW(extract_text(scratch.path(), entry), Error);  // cut between two entries
  EXPECT_THROW(extract_tar(scratch.path(), []() -> std::string { throw Unreachable("gone"); }),
               Unreachable);
}

TEST(KubernetesReader, StaysOneSmallContainerWhateverThePodSettingsSay) {
  for (const std::string kind : {"job", "pytorchjob"}) {
    const job::JobSpec spec{
        .launcher_options =
            "{image: app, kind: " + kind +
            ", pod: {containers: [{name: " + (kind == "job" ? "xrun" : "pytorch") +
            ", workingDir: /w, livenessProbe: {}, resources: {limits: {nvidia.com/gpu: 8}}}]}}"};
    const Json reader = reader_manifest(spec, "read");
    const Json& containers = part_at(reader, "/spec/template/spec/containers");
    ASSERT_EQ(containers.size(), 1) << kind;
    EXPECT_EQ(text_at(containers, "/0/name"), "xrun");
    EXPECT_EQ(text_at(containers, "/0/workingDir"), "/w");
    EXPECT_FALSE(containers[0].contains("livenessProbe"));
    EXPECT_FALSE(part_at(containers, "/0/resources/limits").contains("nvidia.com/gpu"));
  }
}

TEST(KubernetesSecrets, AreThoseThatTheWorkerLooksUp) {
  job::JobSpec spec{.config = "a: ${oc.env:A_KEY}\nb: ${oc.env:'B_KEY',x}\nc: \\${oc.env:C_KEY}\n",
                    .command = {"${oc.env:A_KEY,x}", R"(\\${oc.env:D_KEY,${oc.env:E_KEY}})"}};
  spec.resources.env["F"] = "${oc.env:DB_URL}";
  const std::map<std::string, bool> has_default{
      {"A_KEY", false}, {"B_KEY", true}, {"D_KEY", true}, {"E_KEY", false}, {"DB_URL", false}};
  EXPECT_EQ(job::secret_variables(spec), has_default);
}

TEST(KubernetesInstaller, BringsTheTrainerToJobsThatUseIt) {
  const auto brings_trainer = [](const Words& command) {
    const job::JobSpec spec{.command = command, .launcher_options = "{image: a, xrun_image: b}"};
    return contains(job_manifests({std::make_shared<job::JobSpec>(spec)}, "name", {}).dump(),
                    "\"--trainer\"");
  };
  EXPECT_TRUE(brings_trainer({job::trainer_program}));
  EXPECT_TRUE(brings_trainer({"xrun", job::all_reduce_word, "nccl"}));
  EXPECT_FALSE(brings_trainer({"xrun", job::all_reduce_word, "tcp"}));
  EXPECT_FALSE(brings_trainer({"python"}));
}

TEST(KubernetesSelectors, NameEachOfManyJobsOnceAndFitAUrl) {
  Words names(10'001);
  for (std::string& name : names) name = "xrun-" + random_hex(12) + "-r10";
  Words selected;
  for (const std::string& selector : selectors_for(names)) {
    const auto commas = static_cast<std::size_t>(std::ranges::count(selector, ','));
    EXPECT_LT(selector.size() + 2 * commas, 7000U);  // a URL spells a comma %2C
    const std::string list = split(split(selector, '(').at(1), ')').at(0);
    std::ranges::copy(split(list, ','), std::back_inserter(selected));
  }
  EXPECT_EQ(selected, names);
}

}  // namespace
}  // namespace xrun::launchers::kubernetes
