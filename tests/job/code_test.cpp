#include <gmock/gmock.h>

#include "base/host.hpp"
#include "job/code/capture.hpp"
#include "job/code/sources.hpp"

namespace xrun::job {
namespace {

class Checkout : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view text = "x\n") const {
    create_directories((root_ / name).parent_path());
    write_atomically(root_ / name, text);
  }

  SweepDir submit(const std::string& name) const {
    SweepDir sweep{runs_ / name};
    create_directories(sweep.path);
    CodeCapture code(root_, runs_);
    code.add_checkout();
    code.save(sweep, true);
    return sweep;
  }

  bool is_stored(std::string_view text) const {
    return exists(CodeStore::of_user(runs_).file(content_digest(text)));
  }

  ScratchDir scratch_;
  Path root_ = canonical(scratch_.path());
  Path runs_ = root_ / "runs";
};

TEST_F(Checkout, HasNoSourcesInEnvironmentsOutputsOrHiddenFolders) {
  for (const char* name :
       {"a.py", "deep/er/b.sh", "conf/c.json", "deep/results.json", "env/pyvenv.cfg",
        "env/lib/d.py", ".git/e.py", "runs/s/f.py", "out/.hydra/g.yaml", "out/h.yaml"})
    write(name);
  EXPECT_THAT(
      find_sources(root_, runs_, false).files,
      testing::UnorderedElementsAre(root_ / "a.py", root_ / "deep/er/b.sh", root_ / "conf/c.json"));
}

TEST_F(Checkout, KeepsAnyFileNameInItsManifest) {
  write("a b\nc.py", "one");
  const SweepDir sweep = submit("first");
  const auto manifest = CodeVersion::read(sweep)->read_manifest(sweep);
  ASSERT_EQ(manifest->files.size(), 1U);
  const FrozenFile* file = manifest->find(root_ / "a b\nc.py");
  EXPECT_TRUE(file->matches(root_ / "a b\nc.py"));
  write("a b\nc.py", "two");
  EXPECT_FALSE(file->matches(root_ / "a b\nc.py"));
}

TEST_F(Checkout, FreesOnlyWhatNoSweepUses) {
  write("kept.py", "kept");
  write("edited.py", "old");
  const SweepDir first = submit("first");
  write("edited.py", "new");
  submit("second");
  remove_all(first.path);
  free_unused_code(runs_);
  EXPECT_FALSE(is_stored("old"));
  EXPECT_TRUE(is_stored("kept") && is_stored("new"));
}

TEST_F(Checkout, FreesNothingWhileASubmissionAddsFiles) {
  create_directory(runs_);
  CodeStore store = CodeStore::of_user(runs_);
  const Fd adding = store.open_for_adding();
  store.add_text("new");
  free_unused_code(runs_);
  EXPECT_TRUE(is_stored("new"));
}

TEST_F(Checkout, MendsAStoredFileThatAPowerCutHasEmptied) {
  write("a.py", "code");
  submit("first");
  const Path stored = CodeStore::of_user(runs_).file(content_digest("code"));
  write_atomically(stored, "");
  submit("second");
  EXPECT_EQ(read_file(stored), "code");
}

}  // namespace
}  // namespace xrun::job
