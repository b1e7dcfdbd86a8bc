xrun_library(node)
target_link_libraries(xrun_node PUBLIC xrun::job PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

xrun_unit(node worker messages.cpp meter.cpp worker.cpp)
xrun_unit(node program attempt_code.cpp bridge.cpp nested_scripts.cpp program.cpp settling.cpp shell_script.cpp)
xrun_unit(node warm child_program.cpp warm/*.cpp)
xrun_unit(node supervisor cause.cpp coordinator.cpp supervisor.cpp)
xrun_unit(node rendezvous rendezvous.cpp)
xrun_embed(node python/bridge *.py node/bridge.hpp xrun::node::bridge_files)
