xrun_test(node node_test.cpp)
