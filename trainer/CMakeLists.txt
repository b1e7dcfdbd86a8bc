find_package(Torch QUIET)
if(NOT Torch_FOUND)
  message(STATUS "libtorch was not found, so the trainer is left out; CMAKE_PREFIX_PATH can name it")
  set(XRUN_TRAINER OFF PARENT_SCOPE)
  return()
endif()
set(XRUN_TORCH_VERSION ${Torch_VERSION} PARENT_SCOPE)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(libjpeg-turbo CONFIG REQUIRED)
# glibc has iconv, but where GNU libiconv is installed its header comes first.
find_library(XRUN_ICONV iconv)

xrun_library(trainer)

# Reading libtorch's headers takes longer than compiling the code that uses them, so sources are
# compiled in a few groups, by the headers that they need.
xrun_unit(trainer support
  checkpoint/pickle.cpp distributed/shared_memory.cpp files.cpp metrics_log.cpp progress.cpp
  settings.cpp supervision.cpp)
xrun_unit(trainer data
  data/csv*.cpp data/dataset.cpp data/gray_images.cpp data/image*.cpp)
xrun_unit(trainer loop
  catalog.cpp checkpoint/checkpoints.cpp data/loader.cpp optimizer.cpp program.cpp replica.cpp
  stepper.cpp)
xrun_unit(trainer models checkpoint/archive.cpp checkpoint/weights.cpp fused_stage.cpp
  models.cpp)
xrun_unit(trainer distributed
  distributed/c10d_group.cpp distributed/group.cpp distributed/shared_memory_group.cpp
  rank_process.cpp)
if(TARGET torch_cuda)
  set(XRUN_CUDA ON PARENT_SCOPE)
  xrun_unit(trainer distributed distributed/nccl.cpp)
else()
  xrun_unit(trainer distributed distributed/no_nccl.cpp)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS data/digits.csv.gz)
file(READ data/digits.csv.gz digits_bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" digits_bytes ${digits_bytes})
configure_file(data/embedded_digits.cpp.in generated/embedded_digits.cpp @ONLY)
target_sources(xrun_trainer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated/embedded_digits.cpp)

target_include_directories(xrun_trainer SYSTEM PRIVATE distributed/gloo_headers)
# At -O2 alone, GCC leaves the loops over pixels and gradients scalar.
target_compile_options(xrun_trainer PRIVATE -ftree-vectorize)
target_link_libraries(xrun_trainer
  PUBLIC xrun::job torch
  PRIVATE CURL::libcurl OpenSSL::Crypto PNG::PNG ZLIB::ZLIB libjpeg-turbo::turbojpeg
          $<BUILD_INTERFACE:$<$<BOOL:${XRUN_ICONV}>:${XRUN_ICONV}>>)

xrun_program(xrun-train xrun::trainer)
