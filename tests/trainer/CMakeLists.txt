# What needs libtorch is tested through the real program, in tests/e2e/test_train*.py.
xrun_test(trainer
  csv_test.cpp progress_test.cpp rank_env_test.cpp sampler_test.cpp shared_memory_test.cpp)

xrun_lint_only(quantile trainer ${PROJECT_SOURCE_DIR}/examples/custom_task/quantile.cpp)
