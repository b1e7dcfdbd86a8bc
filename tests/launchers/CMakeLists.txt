xrun_test(launchers node_test.cpp)
