#include "launchers/gpus.hpp"

#include <gtest/gtest.h>

#include "base/host.hpp"

namespace xrun::launchers {
namespace {

TEST(AmdGpus, AreTheKernelsNodesThatComputeAndCanBeOpened) {
  const ScratchDir root;
  const auto write = [&](const Path& name, const std::string& text) {
    create_directories((root.path() / name).parent_path());
    write_atomically(root.path() / name, text);
  };
  const Path nodes = "sys/class/kfd/kfd/topology/nodes";
  write(nodes / "0/properties", "cpu_cores_count 64\nsimd_count 0\ndrm_render_minor 0\n");
  write(nodes / "1/properties", "simd_count 440\ndrm_render_minor 128\nunique_id 255\n");
  write(nodes / "2/properties",
        "simd_count 440\ndrm_render_minor 129\nunique_id 18446744073709551615\n");
  write("dev/dri/renderD129", "");
  const std::vector<Gpu> gpus = list_amd_gpus(root.path());
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0].uuid, "GPU-ffffffffffffffff/renderD129");
}

}  // namespace
}  // namespace xrun::launchers
