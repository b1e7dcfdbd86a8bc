xrun_test(results curve_test.cpp filter_test.cpp)
