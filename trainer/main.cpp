#include "trainer/program.hpp"

int main() { xrun::trainer::run_program(xrun::trainer::Catalog::built_in()); }
