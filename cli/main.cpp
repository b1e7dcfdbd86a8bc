#include "cli/commands/commands.hpp"

int main(int argc, char** argv) { return xrun::cli::run_command_line({argv + 1, argv + argc}); }
