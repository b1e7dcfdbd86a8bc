xrun_test(launchers node_test.cpp slurm_test.cpp)
