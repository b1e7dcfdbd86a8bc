xrun_library(launchers)
target_link_libraries(xrun_launchers PUBLIC xrun::job PRIVATE Threads::Threads)

xrun_unit(launchers asio system/event_loop.cpp)
xrun_unit(launchers system
  system/host.cpp system/network.cpp system/process.cpp system/reaper.cpp system/shell.cpp
  system/spawn.cpp)
xrun_unit(launchers worker
  node/channel.cpp node/crew.cpp node/directory.cpp node/lease.cpp node/messages.cpp
  node/stacks.cpp node/worker.cpp)
xrun_unit(launchers program node/hydra_rank.cpp node/program.cpp)
xrun_unit(launchers supervisor
  node/coordinator.cpp node/dialer.cpp node/first_cause.cpp node/foreign_ranks.cpp
  node/hang_watch.cpp node/recorder.cpp node/rendezvous.cpp node/roster.cpp node/supervisor.cpp)
xrun_unit(launchers etcd node/etcd_rendezvous.cpp)
xrun_unit(launchers local
  registry.cpp settings.cpp
  local/gpus.cpp local/local_launcher.cpp local/slots.cpp manual/manual_launcher.cpp)
xrun_unit(launchers slurm
  slurm/answers.cpp slurm/batch.cpp slurm/client.cpp slurm/handle.cpp slurm/options.cpp
  slurm/script.cpp slurm/slurm_launcher.cpp slurm/step.cpp slurm/submitter.cpp slurm/verdict.cpp)
xrun_unit(launchers slurm_files slurm/task_files.cpp)
xrun_unit(launchers external external/external_launcher.cpp external/plugin.cpp)
xrun_unit(launchers kubernetes
  kubernetes/documents.cpp kubernetes/feed.cpp kubernetes/kubectl.cpp
  kubernetes/kubernetes_launcher.cpp kubernetes/manifests.cpp kubernetes/mirror.cpp
  kubernetes/options.cpp kubernetes/submission.cpp kubernetes/visit.cpp kubernetes/workload.cpp)
xrun_unit(launchers pod
  kubernetes/errands.cpp kubernetes/frames.cpp kubernetes/parcel.cpp kubernetes/pod.cpp
  kubernetes/sender.cpp)
