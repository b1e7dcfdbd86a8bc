#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/manifests.hpp"
#include "launchers/kubernetes/mirror.hpp"
#include "launchers/kubernetes/parcel.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "launchers/kubernetes/submission.hpp"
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
    Sender(dir, {}, [&](std::string_view frames) { text += frames; }).send_news([&] {
      spool.update();
    });
    return text;
  };
  AppendFile(dir.metrics()).append("{\"a\": 1, \"b\": NaN}\n{\"a\": 2}\n");
  const std::string before = sent_by_new_pod();
  EXPECT_EQ(before, R"(@metrics.jsonl 0 {"a": 1.0, "b": "NaN"}\n
@metrics.jsonl 23 {"a": 2.0}\n
)");
  AppendFile(dir.events()).append("e\n");
  AppendFile(dir.metrics()).append("{\"step\": 4, \"a\": 3}\n");
  EXPECT_EQ(sent_by_new_pod(), before + R"(@metrics.jsonl 34 {"step": 4, "a": 3.0}\n
@events.jsonl 0 e\n
)");
}

void unpack_text(const Path& folder, std::string text) {
  unpack({folder}, [&] { return std::exchange(text, ""); });
}

TEST(KubernetesParcel, NothingIsWrittenOutsideTheDirectory) {
  const ScratchDir scratch;
  const Path home = scratch.path() / "home";
  const std::string outside = scratch.path() / "x";
  for (const std::string& entries :
       {std::string("f 420 4 1\n../x!"), std::string("d 0 2 0\n..f 420 4 1\n../x!"),
        "f 420 " + std::to_string(outside.size()) + " 1\n" + outside + "!",
        std::string("l 0 1 2\na..f 420 3 1\na/x!")}) {
    EXPECT_THROW(unpack_text(home, entries + "e 0 0 0\n"), Error) << entries;
  }
  unpack_text(home, "d 0 1 0\naf 420 3 1\na/x!e 0 0 0\n");  // where the link to .. was
  EXPECT_EQ(read_file(home / "a/x"), "!");
  EXPECT_FALSE(std::filesystem::exists(outside));
}

TEST(KubernetesParcel, AStreamThatIsCutShortLeavesNoPartOfAFile) {
  const ScratchDir scratch;
  EXPECT_THROW(unpack_text(scratch.path(), "f 420 1 5\naxy"), Error);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(KubernetesVisitor, StaysOneSmallContainerWhateverThePodSettingsSay) {
  for (const std::string kind : {"job", "pytorchjob"}) {
    const job::JobSpec spec{
        .launcher_options =
            "{image: app, kind: " + kind +
            ", pod: {containers: [{name: " + (kind == "job" ? "xrun" : "pytorch") +
            ", workingDir: /w, livenessProbe: {}, resources: {limits: {nvidia.com/gpu: 8}}}]}}"};
    const Json visitor = visitor_manifest(spec, "visit");
    const Json& containers = part_at(visitor, "/spec/template/spec/containers");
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
  EXPECT_EQ(secret_variables(spec), has_default);
}

TEST(KubernetesInstaller, BringsTheTrainerToJobsThatUseIt) {
  const auto brings_trainer = [](const Words& command) {
    const job::JobSpec spec{.command = command, .launcher_options = "{image: a, xrun_image: b}"};
    return contains(job_manifests(spec, "name", {}).dump(), "\"--trainer\"");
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
