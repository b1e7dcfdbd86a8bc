xrun_test(launchers kubernetes_test.cpp slurm_test.cpp)
