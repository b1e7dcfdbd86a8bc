xrun_library(config arithmetic.cpp)
xrun_embed(config conf *.yaml config/builtin.hpp xrun::config::builtin_files)
xrun_unit(config values limits.cpp scalars.cpp value.cpp writers.cpp yaml_*.cpp)
xrun_unit(config interpolations eval*.cpp interpolation.cpp resolve*.cpp)
xrun_unit(config secrets secrets/*.cpp)
xrun_unit(config composer
  composer.cpp defaults_list.cpp merge.cpp override.cpp repository.cpp settings.cpp
  stored_composition.cpp sweep.cpp tree_disk.cpp)
target_link_libraries(xrun_config PUBLIC xrun::base PRIVATE xrun::yaml-cpp)
