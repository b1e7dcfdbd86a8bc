xrun_library(launchers)
target_link_libraries(xrun_launchers PUBLIC xrun::node PRIVATE xrun::archive Threads::Threads)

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
