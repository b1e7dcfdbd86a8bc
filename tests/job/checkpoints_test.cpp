#include "job/checkpoints.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "base/host.hpp"
#include "job/code/version.hpp"
#include "xrun/error.hpp"

namespace xrun::job::checkpoints_test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using namespace std::string_literals;

class CheckpointsTest : public testing::Test {
 protected:
  // Each file is newer than the one before.
  Path save(const std::string& name, const std::string& content = "x") {
    Path file = (dir_.path / name).lexically_normal();
    create_directories(file.parent_path());
    write_atomically(file, content);
    last_write_time(file, time_ += pause_);
    return file;
  }
  std::string best() const {
    return best_checkpoint(dir_).value_or(dir_.path / "none").lexically_relative(dir_.path);
  }
  std::vector<std::string> certain() const {
    std::vector<std::string> names;
    for (const Checkpoint& each : list_checkpoints(dir_)) {
      if (each.is_certain) names.push_back(each.path.lexically_relative(dir_.path));
    }
    return names;
  }

  ScratchDir scratch_;
  JobDir dir_{scratch_.path() / "job"};
  std::filesystem::file_time_type time_ = std::filesystem::file_time_type::clock::now();
  std::chrono::seconds pause_{1};
};

TEST_F(CheckpointsTest, TheNewestModelWinsOverOtherFiles) {
  EXPECT_EQ(best(), "none");
  save("val_predictions_epoch3.pt");
  EXPECT_EQ(best(), "none");
  save("net.pt");
  EXPECT_EQ(best(), "net.pt");
  save("checkpoints/b.pt");
  save("checkpoints/a.pt");
  for (const char* name : {"notes.json", "optimizer.pt", "writing.tmp", "last.pt.damaged"})
    save("checkpoints/"s + name);
  save("checkpoints/empty.pt", "");
  save("zebra.pt");
  EXPECT_EQ(best(), "checkpoints/a.pt");
}

TEST_F(CheckpointsTest, NumbersDecideBetweenFilesOfOneTime) {
  pause_ = {};
  save("epoch_10.pth");
  save("epoch_9.pth");
  EXPECT_EQ(best(), "epoch_10.pth");
}

TEST_F(CheckpointsTest, AMarkWinsOverANameAndANameOverTheTime) {
  save("checkpoints/epoch=1-val/loss=0.3.ckpt");
  save("model_best.pth.tar");
  save("asbestos_model.pt");
  EXPECT_EQ(best(), "model_best.pth.tar");
  save(".saves", "best gone.ckpt\0best checkpoints/epoch=1-val/loss=0.3.ckpt\0"s);
  EXPECT_EQ(best(), "checkpoints/epoch=1-val/loss=0.3.ckpt");
}

TEST_F(CheckpointsTest, TheTrainersBestIsNotItsNewestOfTheBestFew) {
  for (const char* name : {"best-00000010.pt", "best-00000020.pt", "best-00000030.pt", "last.pt"})
    save("checkpoints/"s + name);
  save("metrics.jsonl", R"({"step":10,"val/loss":0.3,"val/accuracy":0.9}
{"step":20,"val/loss":0.2,"val/accuracy":0.8}
{"step":30,"val/loss":0.2,"val/accuracy":0.7}
)");
  save("config.yaml", "trainer: {monitor: val/loss, mode: auto}");
  EXPECT_EQ(best(), "checkpoints/best-00000020.pt");
  save("config.yaml", "trainer: {monitor: val/accuracy, mode: auto}");
  EXPECT_EQ(best(), "checkpoints/best-00000010.pt");
  save("config.yaml", "trainer: {monitor: val/accuracy, mode: min}");
  EXPECT_EQ(best(), "checkpoints/best-00000030.pt");
}

TEST_F(CheckpointsTest, AFolderOfHuggingFaceIsOneCheckpoint) {
  save("out/checkpoint-5/model.safetensors");
  save("out/checkpoint-10/trainer_state.json", R"({"best_model_checkpoint": null})");
  EXPECT_THAT(certain(), ElementsAre("out/checkpoint-10", "out/checkpoint-5"));
  EXPECT_EQ(best(), "out/checkpoint-10");
  save("out/checkpoint-10/trainer_state.json",
       R"({"best_model_checkpoint": "/moved/checkpoint-5", "log_history": [{"grad_norm": NaN}]})");
  EXPECT_EQ(best(), "out/checkpoint-5");
  save("final/config.json");
  save("final/model.safetensors");
  remove_all(dir_.path / "out");
  EXPECT_EQ(best(), "final");
}

TEST_F(CheckpointsTest, OnlyWhatSaysSoIsCertain) {
  for (const char* name : {"embeddings.safetensors", "x.pt", "resnet_best.pth", "logs/rank0.log",
                           "checkpoints/step_5/shard0.distcp", "checkpoints/fold0/last.pt"})
    save(name);
  create_directory_symlink(save("../data/model.pt").parent_path(), dir_.path / "data");
  EXPECT_THAT(certain(),
              ElementsAre("checkpoints/fold0/last.pt", "checkpoints/step_5", "resnet_best.pth"));
}

TEST_F(CheckpointsTest, AFileOutsideThatHasBeenWrittenOverIsRefused) {
  const std::string file = save("../model.pt");
  save(".checkpoints", file + '\0');
  save(".saves", version_of(file, "-") + " " + file + '\0');
  EXPECT_EQ(best(), "../model.pt");
  save("../model.pt");
  EXPECT_THAT([&] { best(); }, ThrowsMessage<Error>(HasSubstr("has been written over")));
}

}  // namespace xrun::job::checkpoints_test
