#include <sys/mman.h>

#include <sstream>

#include "trainer/built_in.hpp"
#include "trainer/data/gray_images.hpp"
#include "trainer/files.hpp"

// digits.csv.gz is the test set of E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten
// Digits" (1998), from the UCI Machine Learning Repository, as scikit-learn distributes it. A line
// is 64 pixels from 0 to 16, then the digit.
namespace xrun::trainer {

// The build makes this from digits.csv.gz.
std::string_view embedded_digits();

Data load_digits(const Settings& settings) {
  constexpr std::int64_t side = 8;
  GrayImages::Source source{.height = side, .width = side, .white = 16};
  const Fd file(memfd_create("digits", MFD_CLOEXEC));
  write_all(file, embedded_digits(), "the built-in digits");
  std::istringstream numbers(read_decompressed("/proc/self/fd/" + std::to_string(file.get())));
  for (int number = 0, column = 0; numbers >> number; numbers.ignore()) {
    if (++column % (side * side + 1) == 0) {
      source.labels.push_back(number);
    } else {
      source.pixels += static_cast<char>(number);
    }
  }
  const auto images = std::make_shared<GrayImages>(std::move(source), settings);
  auto data = GrayImages::as_data(images);
  data.test = data.train.hold_out(settings.fraction("test_fraction"), images->labels());
  data.val = data.train.hold_out(settings.fraction("val_fraction"), images->labels());
  return data;
}

}  // namespace xrun::trainer
