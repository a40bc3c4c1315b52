#pragma once

#include "../backend.h"

std::string to_json(const DeviceCounts &counts);
