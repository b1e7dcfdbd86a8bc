xrun_library(node)
target_link_libraries(xrun_node PUBLIC xrun::job PRIVATE Threads::Threads)

xrun_unit(node worker messages.cpp worker.cpp)
xrun_unit(node program program.cpp)
xrun_unit(node supervisor coordinator.cpp supervisor.cpp)
xrun_unit(node rendezvous rendezvous.cpp)
