xrun_test(job records_test.cpp)
