#include <gtest/gtest.h>

#include "base/host.hpp"
#include "job/code/store.hpp"

namespace xrun::job {
namespace {

TEST(CodeDigest, OfAFileIsThatOfItsBytesWhateverItsSize) {
  const ScratchDir folder;
  std::string bytes;
  for (const std::size_t start : {0, 900, 65400}) {
    for (std::size_t size = start; size < start + 700; size += 7) {
      while (bytes.size() < size) bytes += static_cast<char>(bytes.size() % 251);
      write_atomically(folder.path() / "file", bytes);
      ASSERT_EQ(file_digest(folder.path() / "file"), content_digest(bytes)) << size;
    }
  }
}

}  // namespace
}  // namespace xrun::job
