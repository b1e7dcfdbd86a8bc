xrun_library(node)
target_link_libraries(xrun_node PUBLIC xrun::job PRIVATE Threads::Threads)

xrun_unit(node worker
  channel.cpp crew.cpp directory.cpp lease.cpp messages.cpp
  stacks.cpp worker.cpp)
xrun_unit(node program program.cpp)
xrun_unit(node supervisor
  coordinator.cpp dialer.cpp first_cause.cpp foreign_ranks.cpp
  hang_watch.cpp recorder.cpp rendezvous.cpp roster.cpp supervisor.cpp)
xrun_unit(node etcd etcd_rendezvous.cpp)
