# The stand-in for CUDA and NCCL, and a trainer that runs on it. See `./dev cuda-test`.
find_package(Torch REQUIRED)
set(folder ${PROJECT_BINARY_DIR}/stand-in)
add_library(cuda-stand-in SHARED EXCLUDE_FROM_ALL kernels.cpp nccl.cpp runtime.cpp)
target_include_directories(cuda-stand-in PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda-stand-in PRIVATE torch -Wl,--no-as-needed torch_cuda)
target_compile_options(cuda-stand-in PRIVATE -O0)
# Under the driver's name, it also answers those who open the driver.
set_target_properties(cuda-stand-in PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})

file(GENERATE OUTPUT ${folder}/bin/xrun-train
  CONTENT "#!/bin/sh
LD_PRELOAD='${folder}/libcuda.so.1' exec '$<TARGET_FILE:xrun-train>' \"$@\"
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
