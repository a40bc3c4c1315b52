#pragma once

#include <cstdint>
#include <vector>

namespace allocwatch {

// The sizes that the driver has granted so far, in order.
__attribute__((visibility("default"))) std::vector<int64_t> recorded_sizes();

} // namespace allocwatch
