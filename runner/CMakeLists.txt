xrun_library(runner)
target_link_libraries(xrun_runner PUBLIC xrun::launchers xrun::results PRIVATE Threads::Threads)

xrun_unit(runner plan sweep/*.cpp)
xrun_unit(runner follow_ups follow_ups/*.cpp)
xrun_unit(runner programs programs/*.cpp)
xrun_unit(runner search search/*.cpp)
xrun_unit(runner driver driver/*.cpp library/*.cpp)
