xrun_library(launchers)
target_link_libraries(xrun_launchers PUBLIC xrun::node PRIVATE xrun::archive Threads::Threads)

xrun_unit(launchers local *.cpp local/*.cpp manual/*.cpp)
xrun_unit(launchers external external/*.cpp)
xrun_unit(launchers kubernetes kubernetes/*.cpp)
xrun_unit(launchers slurm slurm/*.cpp)
