xrun_test(job records_test.cpp metrics_test.cpp all_reduce_test.cpp step_set_test.cpp)
