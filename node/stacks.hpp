#pragma once

#include <sys/types.h>

namespace xrun::node {

// Gets the stacks of a hung program into its log, where that can be done, and says whether the
// program is ending because of it. Python prints its own and dies; for other programs it takes gdb.
bool dump_stacks(pid_t program);

}  // namespace xrun::node
