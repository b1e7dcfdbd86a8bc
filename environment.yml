# What builds and lints xrun. `./dev` makes this environment on first use.
name: xrun
channels: [conda-forge]
dependencies:
  - gxx_linux-64=15.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - clang-tools=22.1.0
  - clang-22=22.1.0 # clang-tidy needs its built-in headers
  - libtorch=2.14.1=cpu_mkl*
  - libboost=1.91
  - libboost-headers=1.91
  - yaml-cpp-static=0.8
  - sqlitecpp=3.3
  - libarchive=3.8
  - fmt=12.1 # the version that libtorch is built with
  - libsqlite=3.53.4=*_102 # a build without ICU, which would be most of an archive and of a start
  - cli11=2.7
  - nlohmann_json=3.12
  - cpp-httplib=0.43
  - zlib=1.3
  - libcurl=8
  - libjpeg-turbo=3
  - libpng=1.6
  - patchelf=0.17
  - gtest=1.17
  - gmock=1.17
  - rapidcheck=2023.4.13
