#pragma once

#include "launchers/gpus.hpp"
