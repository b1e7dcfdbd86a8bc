#include "runner/command_line.hpp"

int main(int argc, char** argv) { return xrun::runner::run_command_line({argv + 1, argv + argc}); }
