#include "json.h"

std::string to_json(const DeviceCounts &counts) {
    std::string members;
    for (const auto &[name, count] : counts)
        members += (members.empty() ? "\"" : ", \"") + name + "\": " + std::to_string(count);
    return "{" + members + "}";
}
