xrun_test(runner curve_test.cpp filter_test.cpp)
