xrun_library(node)
target_link_libraries(xrun_node PUBLIC xrun::job PRIVATE Threads::Threads)

xrun_unit(node worker
  channel.cpp directory.cpp lease.cpp messages.cpp worker.cpp worker_group.cpp)
xrun_unit(node program program.cpp)
xrun_unit(node supervisor
  coordinator.cpp coordinator_server.cpp dialer.cpp first_cause.cpp
  hang_watch.cpp recorder.cpp rendezvous.cpp supervisor.cpp)
xrun_unit(node etcd etcd_rendezvous.cpp)
