xrun_test(job records_test.cpp metrics_test.cpp)
