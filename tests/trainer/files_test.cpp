#include "trainer/files.hpp"

#include <gmock/gmock.h>

#include "base/host.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {

TEST(ReadDecompressed, RefusesGzipDataThatIsCutShort) {
  const std::string member(
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x4b\xd4\x49\xe2\x32\xd4\x31\xe2\x02\x00\x7b\x07\x97"
      "\x0a\x08\x00\x00\x00",
      28);
  const ScratchDir folder;
  const auto read = [&](const std::string& bytes) {
    write_atomically(folder.path() / "t.gz", bytes);
    return read_decompressed(folder.path() / "t.gz");
  };
  EXPECT_EQ(read(member + member), "a,b\n1,2\na,b\n1,2\n");
  // zlib knows gzip data by its first four bytes.
  for (std::size_t size = 4; size < member.size(); ++size) {
    for (const auto& bytes : {member.substr(0, size), member + member.substr(0, size)}) {
      EXPECT_THAT([&] { read(bytes); },
                  testing::ThrowsMessage<Error>(testing::HasSubstr("cut short")))
          << bytes.size();
    }
  }
}

}  // namespace xrun::trainer
