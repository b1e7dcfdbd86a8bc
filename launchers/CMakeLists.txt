xrun_library(launchers)
target_link_libraries(xrun_launchers PUBLIC xrun::node PRIVATE xrun::archive Threads::Threads)
# libarchive's tar writer shares an object file with the table of all formats. The linker must drop
# that table, or every program would need the compressors.
target_link_options(xrun_launchers INTERFACE LINKER:--gc-sections,--exclude-libs,libarchive.a)

xrun_unit(launchers local *.cpp local/*.cpp manual/*.cpp)
xrun_unit(launchers external external/*.cpp)
xrun_unit(launchers kubernetes kubernetes/*.cpp)
xrun_unit(launchers slurm slurm/*.cpp)
