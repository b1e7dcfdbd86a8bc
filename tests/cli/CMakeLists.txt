xrun_test(cli chart_test.cpp)
